"""What every backbone must do, and the scenes that BAGNet must handle."""

from copy import deepcopy

import numpy as np
import pytest
import torch
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

from bound3d_ray.config.loading import load_config
from bound3d_ray.errors import UsageError
from bound3d_ray.method.boundaries.find import find_boundaries
from bound3d_ray.method.collection.features import FEATURES
from bound3d_ray.method.geometry.graph import build_graph
from bound3d_ray.models import bagnet, point_sets
from bound3d_ray.models.backbones import Points, build_backbone
from bound3d_ray.models.settings import BACKBONES
from bound3d_ray.scene import Origin
from bound3d_ray.segmenter import Segmenter
from bound3d_ray.training.augment import make_batch
from bound3d_ray.training.inputs import POINT_CHANNELS, REGION_CHANNELS, Sample, describe, voxelise
from bound3d_ray.training.sample_table import encode_sample, read_sample
from bound3d_ray.training.stored_model import StoredModel
from bound3d_ray.training.trainer import Trainer
from tests.shapes import sheet

CPU = torch.device("cpu")
NOT_MINKUNETS = [name for name, place in BACKBONES.items() if not place.startswith("minkunet")]
each_backbone = pytest.mark.parametrize("name", ["small", *NOT_MINKUNETS])
each_small_one = pytest.mark.parametrize("name", ["ptv2", "bagnet"])


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def box(scene, side=6):
    """The faces of a box, at the centres of cells: most distances between points tie."""
    cells = torch.cartesian_prod(*[torch.arange(side)] * 3)
    cells = cells[((cells == 0) | (cells == side - 1)).any(1)]
    scenes = torch.full((len(cells), 1), scene)
    marked = torch.rand(len(cells)) < 0.3
    return Points(torch.randn(len(cells), 4), torch.cat([scenes, cells], 1), cells + 0.5, marked)


def joined(*scenes):
    return Points(*map(torch.cat, zip(*scenes, strict=True)))


def assert_all_parameters_take_part(network, points):
    """Workers wait for every parameter's gradient."""
    logits = network.train()(*points)
    logits.square().sum().backward()
    assert logits.shape == (len(points.feat), 3)
    assert all(weights.grad.isfinite().all() for weights in network.parameters())
    assert network.eval()(*points).isfinite().all()


@each_backbone
@torch.no_grad()
def test_neither_the_order_of_points_nor_other_scenes_matter(name):
    network, scene = build_backbone(name, 4, 3).eval(), box(2)
    alone, batch = network.features(scene), joined(scene, box(0, 5), box(5, 3))
    order = torch.randperm(len(batch.feat))
    mixed = network.features(Points(*(column[order] for column in batch)))[order.argsort()]
    assert_close(mixed[: len(alone)], alone, rtol=1e-4, atol=1e-4 * alone.abs().max())
    assert alone.std(0).max() > 1e-2 * alone.abs().max()


@each_small_one
@pytest.mark.parametrize("count", [1, 2, 40])
def test_one_point_many_times_over_is_a_scene(name, count):
    points = joined(*[Points(*(column[:1] for column in box(0)))] * count)
    assert_all_parameters_take_part(build_backbone(name, 4, 3), points)


@pytest.mark.parametrize(("marked", "same_as"), [(False, "none"), (True, "all")])
def test_bagnet_takes_a_scene_with_no_boundary_point_or_nothing_else(marked, same_as):
    points = box(0)
    points.on_boundary.fill_(marked)
    found, fixed = (
        build_backbone("bagnet", 4, 3, graph_points=source) for source in ("found", same_as)
    )
    for network in (fixed, found):
        assert_all_parameters_take_part(network, points)
    assert fixed.load_state_dict(found.state_dict(), strict=False).unexpected_keys
    assert_close(found(*points), fixed(*points))


def test_bagnet_does_without_its_global_feature():
    network = build_backbone("bagnet", 4, 3, attention_pooling=False)
    assert not any("pooling" in name for name in network.state_dict())
    assert_all_parameters_take_part(network, box(0))


class LargestTensor(TorchDispatchMode):
    values = 0

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        result = function(*arguments, **options or {})
        self.values = max(self.values, result.numel() if torch.is_tensor(result) else 0)
        return result


def test_bagnet_never_holds_its_layers_for_all_neighbours_of_a_room(monkeypatch):
    monkeypatch.setattr(bagnet, "_VALUES_KEPT", 1 << 16)
    network, points = build_backbone("bagnet", 4, 3, graph_points="all"), box(0, 28)
    kept, one_layer = {}, len(points.feat) * 16 * 64

    def keep(tensor):
        kept[tensor.data_ptr()] = tensor.numel()
        return tensor

    with LargestTensor() as largest, torch.autograd.graph.saved_tensors_hooks(keep, lambda t: t):
        network(*points)
    assert largest.values < one_layer / 8
    assert sum(kept.values()) < one_layer


@each_small_one
def test_the_path_of_a_gpu_gives_the_same_logits_and_gradients(name, monkeypatch):
    # Large enough that batch norm has more than a few points at the coarsest scale.
    network, points = build_backbone(name, 4, 3), joined(box(0, 18), box(1))
    points = points._replace(coord=points.coord + 0.8 * torch.rand_like(points.coord) - 0.4)

    def run():
        logits = network(*points)
        gradients = torch.autograd.grad(logits.square().mean(), [*network.parameters()])
        return logits, torch.cat([gradient.flatten() for gradient in gradients])

    expected = run()
    monkeypatch.setattr(point_sets, "is_compiled_for", lambda _: False)
    # As on a GPU, a tensor made without a device is unusable, and NumPy can read none.
    monkeypatch.setattr(torch.Tensor, "__array__", None)
    with torch.device("meta"):
        found = run()
    assert_close(found[0], expected[0], rtol=1e-3, atol=1e-4)
    # Rounding may tip a ReLU or a maximum, and with it part of the gradient.
    assert (found[1] - expected[1]).norm() < 0.02 * expected[1].norm()
    network.eval()  # the statistics of a handful of coarse points would magnify the rounding
    with torch.autocast("cpu", torch.bfloat16):
        halved = network.features(points)
    halved.float().sum().backward()
    exact = network.features(points)
    assert (halved - exact).norm() < 0.03 * exact.norm()


@pytest.fixture(scope="module")
def room():
    """A red floor and a blue wall."""
    parts = (
        sheet((0, 0, 0), (1.5, 0, 0), (0, 1.5, 0), 0.06),
        sheet((0, 0, 0), (0, 0, 1.5), (0, 1.5, 0), 0.06),
    )
    label = np.repeat(np.arange(2), [len(part) for part in parts])
    cloud, settings = (
        (np.vstack(parts), np.uint8([[200, 0, 0], [0, 0, 200]])[label]),
        load_config(None),
    )
    graph = build_graph(*cloud, settings.cloud)
    boundaries, count = find_boundaries(graph, (), settings), len(graph.coord)
    of_node = np.empty(count, np.int32)
    of_node[graph.node_of_point] = label
    origin = np.where(np.arange(count) % 100, Origin.FILL, Origin.CLICK)
    columns = of_node, np.ones(count, np.float32), origin, np.ones(count, np.uint8)
    return cloud, label, Sample(describe(graph, boundaries, True), *columns, boundaries.distance)


def learn(trainer, sample, settings, steps):
    for step in steps:
        trainer.step(make_batch([sample], settings, np.random.default_rng(step)), step)
    return trainer


@pytest.mark.parametrize(
    "model", ["{backbone: ptv2}", "{backbone: bagnet}", "{backbone: bagnet, graph_points: found}"]
)
def test_it_learns_under_padc_and_its_stored_model_predicts(room, model, tmp_path):
    (cloud, label, sample), settings = room, load_config(None, [f"model={model}"])
    regions = [[128] * FEATURES, [50] * FEATURES]
    trainer = learn(
        Trainer(settings, [1, 1], 20, CPU, regions=regions), sample, settings, range(20)
    )
    weights, file = trainer.averaged.weights(), f"{tmp_path}/model.safetensors"
    channels = POINT_CHANNELS + REGION_CHANNELS
    StoredModel(weights, ["floor", "wall"], True, True, settings, channels).write(file)
    assert np.mean(Segmenter.load(file).predict(*cloud).label == label) > 0.9
    with pytest.raises(UsageError, match="trained with model.graph_points"):
        Segmenter.load(file, "model.graph_points=all")


def test_a_resumed_run_drops_the_same_paths(room):
    settings = load_config(None, ["model={backbone: ptv2-paper, voxel: 0.3}"])
    whole, resumed = (Trainer(settings, [1, 1], 4, CPU) for _ in range(2))
    resumed.restore(deepcopy(learn(whole, room[2], settings, [0]).state()))
    states = (learn(trainer, room[2], settings, [1]).state() for trainer in (whole, resumed))
    assert_close(*states, rtol=0, atol=0)


def test_found_boundaries_and_positions_reach_the_network(room, tmp_path):
    sample, file = room[2], tmp_path / "room.parquet"
    file.write_bytes(encode_sample(sample, ["floor", "wall"]))
    surface = read_sample(str(file), ["floor", "wall"]).surface
    assert (surface.on_boundary == sample.surface.on_boundary).all()
    assert all(map(np.array_equal, surface.regions, sample.surface.regions))
    voxels = voxelise(surface, 0.2)
    assert 0 < voxels.on_boundary.mean() < 1
    for number, (coord, marked) in enumerate(zip(voxels.coord, voxels.on_boundary, strict=True)):
        in_voxel = voxels.of_point == number
        assert coord == pytest.approx(surface.coord[in_voxel].mean(0) / 0.2, abs=1e-4)
        assert marked == surface.on_boundary[in_voxel].any()


def test_a_wrong_backbone_is_told_the_right_ones():
    with pytest.raises(UsageError, match=r"'ptv3' is none of small, .*ptv2"):
        load_config(None, ["model.backbone=ptv3"])
