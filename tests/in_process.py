"""`label` without Ray, for tests that are about files rather than about the cluster."""

from bound3d_ray.config.loading import load_config
from bound3d_ray.errors import InputError
from bound3d_ray.pipelines.labelling.plan import LabelRequest, plan_labelling
from bound3d_ray.pipelines.labelling.scene_reading import read_here
from bound3d_ray.pipelines.labelling.scene_step import solve_scene, write_scene


def plan(scans, clicks, out, *overrides, **more):
    more = {key: str(value) for key, value in more.items()}
    request = LabelRequest(str(scans), str(clicks), str(out), **more)
    return plan_labelling(request, load_config(None, ["pictures=false", *overrides]))


def read(job, run):
    return read_here(job, run, 5)


def label_here(*arguments, **more):
    """The records by scene. A failure is raised."""
    planned = plan(*arguments, **more)
    for failure in planned.update.failed.values():
        raise InputError(failure.cause)
    run, records = planned.run, {}
    for job in planned.jobs:
        scene = read(job, run)
        solved = solve_scene(scene, run.settings, lambda _: False)
        records[job.scan.name] = write_scene(run, scene, solved)
    return records
