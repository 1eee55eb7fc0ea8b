"""`label` without Ray, for tests that are about files rather than about the cluster."""

from bound3d_ray.config import load_config
from bound3d_ray.errors import InputError
from bound3d_ray.labelling.plan import LabelRequest, plan_labelling
from bound3d_ray.labelling.scene_reading import read_scene
from bound3d_ray.labelling.scene_step import solve_scene, write_scene
from bound3d_ray.labelling.view_steps import find_batch_edges, plan_views


def plan(scans, clicks, out, *overrides, **more):
    more = {key: str(value) for key, value in more.items()}
    request = LabelRequest(str(scans), str(clicks), str(out), **more)
    return plan_labelling(request, load_config(None, ["pictures=false", *overrides]))


def read(job, run):
    views = plan_views(job, run) if job.scan.frame_files else None
    batches = [find_batch_edges(b, run.settings.views) for b in views.batches(5)] if views else []
    return read_scene(job, run, views, batches)


def label_here(*arguments, **more):
    """The records by scene. A failure is raised."""
    planned = plan(*arguments, **more)
    for failure in planned.failed.values():
        raise InputError(failure.cause)
    run, records = planned.run, {}
    for job in planned.jobs:
        scene = read(job, run)
        solved = solve_scene(scene, run.settings, lambda _: False)
        records[job.scan.name] = write_scene(run, scene, solved)
    return records
