"""The steps of `label` one at a time, for tests that are about files."""

from bound3d_ray import api
from bound3d_ray.config.loading import load_config
from bound3d_ray.errors import InputError
from bound3d_ray.pipelines.labelling.plan import LabelPlanner, LabelRequest
from bound3d_ray.store.label_store import LabelStore


def plan(scans, clicks, out, *overrides, **more):
    more = {key: str(value) for key, value in more.items()}
    request = LabelRequest(str(scans), str(clicks), str(out), **more)
    return LabelPlanner(request, load_config(None, ["pictures=false", *overrides])).plan()


def label_here(scans, clicks, out, *overrides, **more):
    """The records of the scenes that it labelled. A failure is raised."""
    summary = api.label(scans, clicks, out, settings=["pictures=false", *overrides], **more)
    for cause in summary.failures.values():
        raise InputError(cause)
    return {scene: LabelStore(str(out)).record(scene) for scene in summary.labelled}
