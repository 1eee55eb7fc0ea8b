"""The GPU code against Numba's, run on the CPU as tensor operations or by the interpreter."""

from functools import partial
from unittest import mock

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from bound3d_ray.clicks.budgets import Budget, draw_clicks
from bound3d_ray.config.loading import load_config
from bound3d_ray.formats.ply import read_cloud
from bound3d_ray.method.backends.backend import CPU
from bound3d_ray.method.backends.claims import UNREACHED, Sources, no_claims
from bound3d_ray.method.backends.gpu import dijkstra, grid, rays
from bound3d_ray.method.backends.gpu.backend import tensor_backend
from bound3d_ray.method.boundaries.find import find_boundaries
from bound3d_ray.method.geometry.graph import connect
from bound3d_ray.method.geometry.nodes import voxel_downsample
from bound3d_ray.method.propagation.ledger import ArrivalLedger
from bound3d_ray.method.propagation.rounds import propagate
from bound3d_ray.scene import Cloud, Truth
from bound3d_ray.synthetic.building import sample_building
from tests.shapes import sheet

CUDA = ["cuda"] * torch.cuda.is_available()
on_each_device = pytest.mark.parametrize("device", ["cpu", *CUDA])


def solve(cloud, points, labels, overrides, backend):
    chosen = load_config(None, overrides)
    graph = connect(
        voxel_downsample(*cloud, chosen.cloud.voxel), chosen.cloud, backend.nearest_neighbours
    )
    boundaries = find_boundaries(graph, (), chosen, backend)
    another_round = partial(ArrivalLedger(chosen.rounds).report, "")
    found = propagate(graph, boundaries, points, labels, chosen, another_round, backend)
    return graph.neighbours, *boundaries, *found


def assert_alike(backend, cloud, truth, *overrides, budget=("per-object",)):
    points = draw_clicks(Budget(*budget), truth, np.isfinite(cloud.coord[:, 0]), 0, "")
    clicks = points, truth.segment[points].astype(np.int32)
    expected = solve(cloud, *clicks, overrides, CPU)
    # As on a GPU, a tensor made without a device is unusable, and NumPy can read none.
    with torch.device("meta"), mock.patch.object(torch.Tensor, "__array__", None):
        found = solve(cloud, *clicks, overrides, backend)
    for theirs, ours in zip(expected, found, strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)
    assert np.count_nonzero(expected[-6] >= 0) >= len(points)


@pytest.fixture(scope="module")
def small_room():
    cloud, truth = sample_building(1, spacing=0.1)
    cloud.coord[7] = np.nan
    return cloud, truth


@on_each_device
@pytest.mark.parametrize(
    "overrides",
    [
        (),
        ("fill.enabled=false", "rounds.seed_threshold=0.5", "rays.count=64"),
        ("rays.sampling=random", "cloud.neighbours=11", "seed=2147483648"),
        ("rays.count=0",),
        ("rays.pool=5", "rays.reach=0.3"),
    ],
)
def test_a_generated_room_gets_the_same_labels(small_room, overrides, device):
    assert_alike(tensor_backend(device), *small_room, *overrides)


def test_small_batches_and_patches_shared_by_classes_change_nothing(small_room, monkeypatch):
    for module in (grid, dijkstra, rays):
        monkeypatch.setattr(module, "BATCH_ENTRIES", 1 << 14)
    cloud, _ = small_room
    stripes = Truth(np.nan_to_num(cloud.coord[:, 0] * 3).astype(np.int32))
    assert_alike(tensor_backend("cpu"), cloud, stripes, budget=("count", 80))


def test_a_scene_of_one_patch_and_no_boundary_but_its_rim():
    cloud = Cloud(sheet((0, 0, 0), (1, 0, 0), (0, 1, 0)).astype(np.float32))
    truth = Truth(np.zeros(len(cloud.coord), np.int32))
    assert_alike(tensor_backend("cpu"), cloud, truth, budget=("count", 1))


@on_each_device
@pytest.mark.parametrize("name", ["s3dis", "scannet"])
def test_real_rooms_get_the_same_labels(real_data, name, device):
    for scan in sorted((real_data / name / "scans").glob("*.ply"))[:1]:
        folder = real_data / name / "truth" / scan.stem
        truth = Truth(*(np.load(folder / f"{part}.npy").ravel() for part in Truth._fields))
        assert_alike(tensor_backend(device), read_cloud(str(scan)), truth)


def test_the_triton_kernels_give_the_same_labels_in_a_real_room(real_data):
    scan = min((real_data / "s3dis/scans").glob("*.ply"), key=lambda path: path.stat().st_size)
    truth = Truth(np.load(real_data / "s3dis/truth" / scan.stem / "segment.npy").ravel())
    backend, cloud = tensor_backend("cpu", triton=True), read_cloud(str(scan))
    assert_alike(backend, cloud, truth, "rounds.maximum=1", budget=("count", 20))


@settings(max_examples=25)
@given(st.integers(0, 2**32), st.integers(1, 300), st.sampled_from([0.01, 0.1, 2.0]))
def test_searches_agree_on_clouds_with_ties_clumps_and_strays(seed, count, radius):
    random, tensors = np.random.default_rng(seed), tensor_backend("cpu")
    coord = (random.normal(size=(count, 3)) ** 3 / 4).round(1).astype(np.float32)
    marked, table = random.random(count) < 0.05, CPU.nearest_neighbours(coord, 8, radius, 0.5)
    for step, arguments in (
        ("nearest_neighbours", (8, radius, 0.5)),
        ("distance_to_marked", (marked, radius)),
        ("find_normals", (table,)),
    ):
        np.testing.assert_array_equal(
            *(getattr(backend, step)(coord, *arguments) for backend in (CPU, tensors))
        )


@settings(max_examples=10)
@given(st.integers(0, 2**32), st.sampled_from([1, UNREACHED // 4]))
def test_races_agree_on_long_chains_with_ties(seed, scale):
    random, count = np.random.default_rng(seed), 60
    first = np.arange(count - 1, dtype=np.int32)
    links = first, first + 1, scale * random.integers(1, 3, count - 1, dtype=np.int32)
    sources = [random.integers(top, size=(2, 6), dtype=np.int32) for top in (count, 7, 3)]
    results = []
    for backend in (CPU, tensor_backend("cpu")):
        routes = backend.routes(*map(backend.put, links), count)
        claims = no_claims(backend.put(np.empty(count)))
        for wave in zip(*sources, strict=True):
            backend.dijkstra(routes, Sources(*map(backend.put, wave)), claims)
        results.append(list(map(backend.get, claims)))
    np.testing.assert_array_equal(*results)
