"""The export of all objects' boxes, as one table."""

from itertools import chain

from bound3d_ray.formats.click_table import encode_table
from bound3d_ray.formats.exports import to_boxes
from bound3d_ray.pipelines.exporting.job import ExportJob, Writing
from bound3d_ray.store.files import write_bytes
from bound3d_ray.store.records import SceneRecord


def export_boxes(job: ExportJob) -> None:
    job.folder.claim([to_boxes.FILE])
    done = job.run("Measuring", _measure, zip(job.records.values(), strict=True))
    rows = chain.from_iterable(done[name] for name in sorted(done))
    write_bytes(f"{job.folder.root}/{to_boxes.FILE}", encode_table(to_boxes.HEADER, rows))


def _measure(shared: Writing, record: SceneRecord) -> list[list[object]]:
    return list(to_boxes.rows(shared.open(record)))
