"""Labelling on the device against one CPU core."""

from collections.abc import Callable
from functools import partial

import numpy as np

from bound3d_ray.clicks.budgets import Budget, draw_clicks
from bound3d_ray.gpu.check.report import Report
from bound3d_ray.method.backends.backend import CPU, Backend
from bound3d_ray.method.backends.gpu.backend import tensor_backend
from bound3d_ray.method.boundaries.find import find_boundaries
from bound3d_ray.method.geometry.graph import connect
from bound3d_ray.method.geometry.nodes import voxel_downsample
from bound3d_ray.method.propagation.ledger import ArrivalLedger
from bound3d_ray.method.propagation.rounds import propagate
from bound3d_ray.scene import Cloud, Labels, Truth
from bound3d_ray.settings import Settings

LEAST_AGREEMENT = 0.999


def check_labelling(report: Report, cloud: Cloud, truth: Truth) -> None:
    settings = Settings()
    nodes = voxel_downsample(*cloud, settings.cloud.voxel)
    points = draw_clicks(Budget("per-object"), truth, nodes.node_of_point >= 0, 0, "")
    clicks = points, truth.segment[points]
    another_round = partial(ArrivalLedger(settings.rounds).report, "")
    report.figure("Scene", f"{len(cloud.coord):,} points, {len(points):,} clicks")
    graph = connect(nodes, settings.cloud)
    boundaries = find_boundaries(graph, (), settings)

    def whole(backend: Backend) -> Labels:
        connected = connect(nodes, settings.cloud, backend.nearest_neighbours)
        found = find_boundaries(connected, (), settings, backend)
        return propagate(connected, found, *clicks, settings, another_round, backend)

    def geometry(make: Callable[[], Backend]) -> Callable[[], object]:
        backend, band = make(), settings.boundaries.band
        return lambda: (
            backend.find_normals(
                nodes.coord, connect(nodes, settings.cloud, backend.nearest_neighbours).neighbours
            ),
            backend.distance_to_marked(nodes.coord, boundaries.on_boundary, band),
        )

    def propagation(make: Callable[[], Backend]) -> Callable[[], object]:
        backend = make()
        for array in (graph.coord, graph.neighbours):  # the search has left these on the device
            backend.put(array)
        return partial(propagate, graph, boundaries, *clicks, settings, another_round, backend)

    expected = propagate(graph, boundaries, *clicks, settings, another_round).label
    tensors, triton = (partial(tensor_backend, report.device, kernels) for kernels in (False, True))
    for name, make in {"PyTorch": tensors, "Triton": triton}.items():
        same = float(np.mean(whole(make()).label == expected))
        report.check(f"Labels with {name}", f"{same:.4%} as on the CPU", same >= LEAST_AGREEMENT)
    for name, stage, backends in (
        ("Neighbours, normals and distances", geometry, {"PyTorch": tensors}),
        ("Propagation", propagation, {"PyTorch": tensors, "Triton": triton}),
    ):
        core = report.milliseconds(partial(stage, lambda: CPU))
        for kind, make in backends.items():
            elapsed = report.milliseconds(partial(stage, make))
            report.figure(
                f"{name} with {kind}", f"{elapsed:.1f} ms, {core / elapsed:.1f} times one core"
            )
