"""A scan's cloud, read or fused, with its views checked against it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bound3d_ray.arrays import Bools
from bound3d_ray.errors import InputError, naming
from bound3d_ray.formats.capture import is_upright
from bound3d_ray.formats.meshes.mesh import NO_FACES, Mesh, place_samples, sampled_cloud
from bound3d_ray.formats.parsing import parsing
from bound3d_ray.formats.scans import Scan, read_scan, read_shape, scan_axes
from bound3d_ray.method.boundaries.edges import EdgeView
from bound3d_ray.method.geometry.nodes import Nodes, voxel_downsample
from bound3d_ray.method.stopwatch import Stopwatch
from bound3d_ray.scans.fusion import fuse
from bound3d_ray.scans.misalignment import Verdict, check_views
from bound3d_ray.scans.views import (
    EdgeBatch,
    Keyframes,
    choose_views,
    find_batch_edges,
    without_colour,
)
from bound3d_ray.scans.wrong_axes import check_axes
from bound3d_ray.scene import Axes, Cloud
from bound3d_ray.settings import Settings
from bound3d_ray.store.records import SceneRecord

_NOTABLE_NOISE = 0.007  # metres


class LoadedScan(NamedTuple):
    cloud: Cloud  # in the scan's own units and axes
    axes: Axes
    nodes: Nodes  # these and the edges are in metres with z up
    edges: list[EdgeView]
    verdict: Verdict
    samples: int = 0  # the cloud's last rows, which lie on a mesh's faces and are not the file's
    notes: Sequence[str] = ()

    @property
    def rows(self) -> int:
        return len(self.cloud.coord) - self.samples


class MisalignedError(InputError):
    def __init__(self, path: str, verdict: Verdict, loaded: LoadedScan | None) -> None:
        super().__init__(f"{path}: {verdict.problem}")
        self.verdict, self.loaded = verdict, loaded


@dataclass(frozen=True)
class ScanLoader:
    scan: Scan
    keyframes: Keyframes | None
    batches: Sequence[EdgeBatch]
    settings: Settings
    watch: Stopwatch

    def cloud(self) -> tuple[Cloud, Axes]:
        """The rows that a label file would have."""
        axes = self._axes()
        return read_scan(self.scan) if self.scan.clouds else self._fuse(axes)[0], axes

    def _axes(self) -> Axes:
        with self.watch("read"):
            return scan_axes(self.scan, self.keyframes.capture.axes if self.keyframes else None)

    def _fuse(self, axes: Axes) -> tuple[Cloud, Verdict]:
        if (verdict := self._check(axes, None)).problem:
            raise MisalignedError(self.scan.path, verdict, None)
        with self.watch("fusion"), naming(self.scan.path):
            cloud = fuse(self._edges(axes), self.settings.views.fusion_voxel)
            cloud = cloud._replace(coord=axes.restored(cloud.coord))
        return cloud, verdict

    def load(self, fused: Cloud | None = None) -> LoadedScan:
        """`fused` is what an earlier run made of the same frames."""
        axes, verdict, faint, voxel = self._axes(), Verdict(), None, self.settings.cloud.voxel
        if not (self.scan.clouds or fused):
            fused, verdict = self._fuse(axes)
        with self.watch("read"):
            mesh, faint = (Mesh(fused, NO_FACES), None) if fused else read_shape(self.scan)
            with parsing(self.scan.path):
                cloud = sampled_cloud(mesh, place_samples(mesh, voxel / axes.unit))
            samples = len(cloud.coord) - len(mesh.vertices.coord)
            faint = None if faint is None else np.pad(faint, (0, samples))
            check_axes(self.scan, cloud.coord if faint is None else cloud.coord[~faint], axes)
        with self.watch("graph"), naming(self.scan.path):
            nodes = voxel_downsample(*axes.upright_cloud(cloud), voxel, passed_over=faint)
        verdict = self._check(axes, nodes) if self.scan.clouds else verdict
        edges = [without_colour(view) for view in self._edges(axes)]
        notes = [*dict.fromkeys(mesh.notes), *_passed_over(nodes, faint)]
        loaded = LoadedScan(cloud, axes, nodes, edges, verdict, samples, notes)
        if verdict.problem:
            raise MisalignedError(self.scan.path, verdict, loaded)
        return loaded

    def record(self, loaded: LoadedScan) -> SceneRecord:
        """As far as it is known before any click."""
        nodes, axes, verdict, counts = loaded.nodes, loaded.axes, loaded.verdict, {}
        if capture := self.keyframes.capture if self.keyframes else None:
            counts["frame(s) with a lost pose"] = capture.lost
            counts["pose(s) without images"] = capture.imageless
        notes = [f"passed over {count:,} {what}" for what, count in counts.items() if count]
        if nodes.noise > _NOTABLE_NOISE:
            notes.append(
                f"the points stray from their surfaces by {100 * nodes.noise:.1f} cm, which hides "
                "thin objects such as boards and doors; check their labels"
            )
        return SceneRecord(
            scene=self.scan.name,
            fingerprint="",
            scan=self.scan.path,
            points=loaded.rows,
            skipped_points=int(np.count_nonzero(nodes.node_of_point[: loaded.rows] < 0)),
            notes=[*loaded.notes, *notes] + ([verdict.doubt] if verdict.doubt else []),
            keyframes=len(capture.frames) if capture else 0,
            lost_frames=capture.lost if capture else 0,
            seconds=self.watch.seconds,
            unit=axes.unit,
            up=axes.up,
            noise=nodes.noise,
            samples=loaded.samples,
            clicked_views=sorted(capture.clicked) if capture else [],
        )

    def _edges(self, axes: Axes) -> list[EdgeView]:
        views = (view for batch in self.batches for view in batch.views)
        return [view._replace(pose=axes.upright_pose(view.pose)) for view in views]

    def _check(self, axes: Axes, nodes: Nodes | None) -> Verdict:
        sketches = [sketch for batch in self.batches for sketch in batch.sketches]
        if not (self.keyframes and sketches):
            return Verdict()
        with self.watch("views"):
            scale = self.keyframes.capture.frames[0].depth_scale
            return check_views(self.scan, sketches, scale, axes, nodes)


def _passed_over(nodes: Nodes, faint: Bools | None) -> list[str]:
    splats = 0 if faint is None else int(faint.sum())
    others = int((nodes.node_of_point < 0).sum()) - splats
    counts = {"point(s) without a finite position near the scan, or at 0,0,0": others}
    counts["faint splat(s)"] = splats
    return [f"passed over {count:,} {what}" for what, count in counts.items() if count]


def cloud_loader(scan: Scan, settings: Settings, watch: Stopwatch) -> ScanLoader:
    """For the cloud alone. Frames are read only where they are the cloud, or tell its axes."""
    views, needs_frames = settings.views, not (scan.clouds and is_upright(scan))
    with watch("read"):
        keyframes = choose_views(scan, views) if needs_frames else None
        batches = (
            [find_batch_edges(keyframes.whole(), views)] if keyframes and keyframes.fuses else []
        )
    return ScanLoader(scan, keyframes, batches, settings, watch)
