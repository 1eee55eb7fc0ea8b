"""Labelling on the device against one CPU core."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from bound3d_ray.clicks.budgets import Budget, draw_clicks
from bound3d_ray.gpu.check.report import Report
from bound3d_ray.method.backends.backend import CPU, Backend
from bound3d_ray.method.backends.gpu.backend import tensor_backend
from bound3d_ray.method.collection.class_model import SceneModel, fit_class_model
from bound3d_ray.method.collection.examples import collect_examples
from bound3d_ray.method.geometry.nodes import voxel_downsample
from bound3d_ray.method.prepared import PreparedScene, prepare_scene
from bound3d_ray.scene import Cloud, Labels, Truth
from bound3d_ray.settings import FillSettings, Settings
from bound3d_ray.synthetic.furniture import CLASSES
from bound3d_ray.threads import spare_threads, using_threads

LEAST_AGREEMENT = 0.999
_SETTINGS = Settings()


class _ClickedScene:
    def __init__(self, cloud: Cloud, truth: Truth) -> None:
        self.nodes = voxel_downsample(*cloud, _SETTINGS.cloud.voxel)
        points = draw_clicks(Budget("per-object"), truth, self.nodes.node_of_point >= 0, 0, "")
        self.clicks = points, truth.segment[points]

    def prepare(self, backend: Backend = CPU) -> PreparedScene:
        return prepare_scene(self.nodes, (), _SETTINGS, backend=backend)

    def spread(self, scene: PreparedScene, model: SceneModel | None, backend: Backend) -> Labels:
        return scene.label(*self.clicks, _SETTINGS, backend=backend, model=model)

    def solve(self, model: SceneModel | None, backend: Backend) -> Labels:
        return self.spread(self.prepare(backend), model, backend)


def class_model_of(cloud: Cloud, truth: Truth) -> SceneModel:
    clicked = _ClickedScene(cloud, truth)
    labels = clicked.spread(scene := clicked.prepare(), None, CPU)
    return fit_class_model({"": collect_examples(*scene, labels, CLASSES, 0)}, 0).whole(CLASSES)


def check_labelling(report: Report, cloud: Cloud, truth: Truth, model: SceneModel) -> None:
    """The scorer weighs the clicks and the class `model`, as in a collection."""
    clicked = _ClickedScene(cloud, truth)
    report.figure("Scene", f"{len(cloud.coord):,} points, {len(clicked.clicks[0]):,} clicks")
    scene, expected = clicked.prepare(), clicked.solve(model, CPU).label

    def propagation(
        make: Callable[[], Backend], settings: Settings = _SETTINGS
    ) -> Callable[[], object]:
        backend = make()
        for array in (scene.graph.coord, scene.graph.neighbours):  # the search leaves these there
            backend.put(array)
        return partial(scene.label, *clicked.clicks, settings, backend=backend, model=model)

    core = report.milliseconds(partial(propagation, lambda: CPU))
    for name, kernels in ("PyTorch", False), ("Triton", True):
        make = partial(tensor_backend, report.device, kernels)
        same = float(np.mean(clicked.solve(model, make()).label == expected))
        report.check(f"Labels with {name}", f"{same:.4%} as on the CPU", same >= LEAST_AGREEMENT)
        elapsed = report.milliseconds(partial(propagation, make))
        report.against_a_core(f"Propagation with {name}", elapsed, core)
    with using_threads(threads := spare_threads(None)):
        elapsed = report.milliseconds(partial(propagation, make))
    report.against_a_core(f"The same with {threads} threads for the scorer", elapsed, core)
    rays_alone = partial(propagation, settings=Settings(fill=FillSettings(enabled=False)))
    times = (report.milliseconds(partial(rays_alone, each)) for each in (make, lambda: CPU))
    report.against_a_core("The published method, which has no scorer", *times)


def time_by_size(
    report: Report, scenes: Sequence[tuple[Cloud, Truth]], model: SceneModel, triton: bool = True
) -> None:
    """All that a GPU worker does for each of the `scenes`, which grow in size."""

    def on_card(clicked: _ClickedScene) -> Callable[[], object]:
        return partial(clicked.solve, model, tensor_backend(report.device, triton))

    pays_from = None
    for cloud, truth in scenes:
        clicked = _ClickedScene(cloud, truth)
        core = report.milliseconds(partial(partial, clicked.solve, model, CPU))
        card = report.milliseconds(partial(on_card, clicked))
        report.against_a_core(f"Boundaries and labels of {len(cloud.coord):,} points", card, core)
        pays_from = (pays_from or len(cloud.coord)) if card < core else None
    found = f"from {pays_from:,} points" if pays_from else "at none of these sizes"
    report.figure("The card pays", found)
