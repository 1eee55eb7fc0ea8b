"""The sparse convolution and the U-Nets, against dense convolution."""

import copy

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from bound3d_ray.models.backbones import build_backbone
from bound3d_ray.models.minkunet import ENGINES
from bound3d_ray.models.sparse import convolution, native
from bound3d_ray.models.sparse.maps import FARTHEST_CELL, first_level

SIDE, LOW = 12, -6  # an even corner, so that a dense stride falls where the sparse one does
DEVICES = ["cpu", *["cuda"] * torch.cuda.is_available()]


def random_cells(seed, share, side=SIDE, low=LOW):
    torch.manual_seed(seed)
    occupied = torch.rand(2, side, side, side) < share
    occupied[0, 0, 0, 0] = True
    cells = occupied.nonzero() + torch.tensor([0, low, low, low])
    return cells[torch.randperm(len(cells))].int()


def places(x, low=LOW):
    level = x.levels[-1]
    cells = level.cells().long().cpu()
    return cells[:, 0], *((cells[:, 1:] - low) // level.stride).T


def dense(x, feat):
    side = SIDE // x.levels[-1].stride
    grid = feat.new_zeros(2, side, side, side, feat.shape[1]).index_put(places(x), feat)
    return grid.movedim(4, 1)


def dense_weight(kernel, size):
    return kernel.view(size, size, size, *kernel.shape[-2:]).permute(4, 3, 2, 1, 0)


def compare(kind, size, cells, inputs, outputs, dtype, device, tolerance, engine="native"):
    x, _ = ENGINES[engine]().tensor(torch.zeros(len(cells), 1, device=device), cells.to(device))
    levels = (*x.levels, x.levels[0].halved[0]) if kind in ("up", "coarse") else x.levels
    feat = torch.randn(len(levels[-1].keys), inputs, dtype=dtype, device=device).requires_grad_()
    x = native.SparseTensor(feat, levels, x.kernels)
    layer = {"down": native.Down, "up": native.Up}.get(kind, native.Convolution)
    layer = layer(inputs, outputs, size).to(device, dtype)
    out = layer(x)

    exact_feat, kernel = (t.detach().cpu().double().requires_grad_() for t in (feat, layer.kernel))
    grid, weight = dense(x, exact_feat), dense_weight(kernel, size)
    if kind == "up":
        grid = functional.conv_transpose3d(grid, weight.transpose(0, 1), stride=2)
    elif kind == "down":
        grid = functional.conv3d(grid, weight, stride=2)
    else:
        grid = functional.conv3d(grid, weight, padding=size // 2)
    expected = grid.movedim(1, 4)[places(out)]
    pull = torch.randn_like(out.F)
    found = out.F, *torch.autograd.grad(out.F, (feat, layer.kernel), pull)
    wanted = expected, *torch.autograd.grad(expected, (exact_feat, kernel), pull.cpu().double())
    for ours, theirs in zip(found, wanted, strict=True):
        assert (ours.cpu() - theirs).abs().max() <= tolerance * theirs.abs().max()


LAYERS = [("same", 1), ("same", 3), ("same", 5), ("coarse", 3), ("down", 2), ("up", 2)]


@given(
    st.integers(0, 999),
    st.sampled_from(LAYERS),
    st.sampled_from([0, 0.02, 0.3, 1]),
    st.sampled_from([1, 5, 7, 16, 33]),
    st.sampled_from([1, 13, 32, 40]),
)
def test_the_cpu_kernel_equals_dense_convolution(seed, layer, share, inputs, outputs):
    compare(*layer, random_cells(seed, share), inputs, outputs, torch.float32, "cpu", 1e-4)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("layer", LAYERS)
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-12), (torch.bfloat16, 0.02)])
def test_the_portable_path_equals_dense_convolution(layer, dtype, tolerance, device, monkeypatch):
    monkeypatch.setitem(convolution._GATHERED_VALUES, device, 1)  # several runs of rows
    compare(*layer, random_cells(0, 0.3), 5, 6, dtype, device, tolerance)


@pytest.mark.parametrize(
    ("layer", "share", "inputs", "outputs", "dtype", "tolerance"),
    [
        (("same", 3), 0.02, 5, 20, torch.bfloat16, 0.02),
        (("coarse", 3), 0, 40, 3, torch.float32, 1e-4),
        (("down", 2), 0.2, 70, 5, torch.float32, 1e-4),
        (("up", 2), 0.08, 16, 130, torch.bfloat16, 0.02),
    ],
)
def test_the_triton_kernels_equal_dense_convolution(
    layer, share, inputs, outputs, dtype, tolerance, monkeypatch
):
    for name in ("_convolve", "_convolve_pairs"):
        monkeypatch.delattr(convolution, name)
    compare(*layer, random_cells(0, share), inputs, outputs, dtype, "cpu", tolerance, "triton")


def test_a_stride_keeps_the_occupied_cells_rounded_down():
    cells = random_cells(1, 0.05)
    level = first_level(cells)[0]
    for stride in (2, 4, 8):
        level = level.halved[0]
        expected = {(b, *(c // stride * stride for c in axes)) for b, *axes in cells.tolist()}
        assert sorted(expected) == list(map(tuple, level.cells().tolist()))


@pytest.mark.parametrize(
    ("rows", "message"),
    [([[0, 1, 1, 1]] * 2, "distinct"), ([[0, FARTHEST_CELL + 1, 0, 0]], "must lie within")],
)
def test_cells_that_would_collide_are_refused(rows, message):
    with pytest.raises(ValueError, match=message):
        first_level(torch.tensor(rows))


@pytest.fixture
def small():
    cells = random_cells(2, 0.05, side=32, low=-16)
    return build_backbone("small", 4, 5), torch.randn(len(cells), 4), cells


def test_a_scene_depends_on_neither_its_order_nor_the_rest_of_its_batch(small):
    network, feat, cells = small
    first = (cells[:, 0] == 0).nonzero()[:, 0].flip(0)
    torch.testing.assert_close(
        network.eval()(feat, cells)[first], network(feat[first], cells[first])
    )


def test_a_lone_voxel_can_be_trained_on(small):
    network, feat, cells = small
    network(feat[:1], cells[:1]).sum().backward()
    assert network.conv0p1s1.kernel.grad[13].any()  # the middle of 27 offsets
    assert network.conv0p1s1.kernel.grad.count_nonzero((1, 2)).count_nonzero() == 1


def test_threads_change_no_sum_and_keep_their_count(small):
    _, feat, cells = small
    layer, results, before = native.Convolution(4, 40, 3), [], torch.get_num_threads()
    for threads in (1, 2):
        torch.set_num_threads(threads)
        out = layer(native.sparse_tensor(feat, cells)[0]).F
        results.append((out, *torch.autograd.grad(out, layer.kernel, out.detach())))
        assert torch.get_num_threads() == threads
    torch.set_num_threads(before)
    torch.testing.assert_close(*results, rtol=0, atol=0)


def test_mixed_precision_stays_near_float64(small):
    network, feat, cells = small
    exact = copy.deepcopy(network).double()
    with torch.autocast("cpu", torch.bfloat16):
        mixed = network(feat, cells)
    assert mixed.dtype == torch.bfloat16
    expected = exact(feat.double(), cells)
    assert (mixed - expected).norm() < 0.1 * expected.norm()
    mixed.float().square().sum().backward()
    expected.square().sum().backward()
    ours, theirs = (n.block8[0].conv2.kernel.grad.flatten() for n in (network, exact))
    assert ours.dtype == torch.float32
    assert functional.cosine_similarity(ours.double(), theirs, 0) > 0.95


def test_minkunet34c_has_the_published_size_and_names():
    state = build_backbone("minkunet34c", 3, 20).state_dict()
    assert sum(v.numel() for k, v in state.items() if "kernel" in k) // 100_000 == 378
    shapes = {
        "conv0p1s1.kernel": (125, 3, 32),
        "conv4p8s2.kernel": (8, 128, 128),
        "block4.5.norm2.bn.running_var": (256,),
        "convtr7p2s2.kernel": (8, 96, 96),
        "block8.0.downsample.0.kernel": (128, 96),
        "final.bias": (1, 20),
    }
    assert {key: tuple(state[key].shape) for key in shapes} == shapes
