"""The Triton convolution against PyTorch's, and whole training steps on the device."""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Literal

import torch
from torch import Tensor

from bound3d_ray.gpu.check.report import Report
from bound3d_ray.gpu.check.room import VOXEL, Room
from bound3d_ray.models.settings import BACKBONES, ModelSettings
from bound3d_ray.models.sparse.convolution import KernelChoice, pytorch_kernels, sparse_convolution
from bound3d_ray.models.sparse.maps import KernelMap, first_level
from bound3d_ray.models.sparse.triton_convolution import triton_kernels
from bound3d_ray.training.inputs import Surface, voxelise

# Of the largest value. bfloat16 keeps 8 bits.
_TOLERANCES = {torch.float32: 1e-4, torch.bfloat16: 2e-2}


def check_convolution(report: Report, surface: Surface, widths: list[tuple[int, int]]) -> None:
    """Against PyTorch's gathering in float64."""
    cells = torch.from_numpy(voxelise(surface, VOXEL).cells).to(report.device)
    level = first_level(cells)[0]
    down = level.halved[1]
    maps = level.within(3), down, KernelMap(down.backward, down.forward, mirrored=False)
    torch.manual_seed(0)
    for precision, tolerance in _TOLERANCES.items():
        errors = []
        for kernel_map, (inputs, outputs) in product(maps, widths):
            offsets, rows = kernel_map.forward.table.shape
            shapes = (kernel_map.backward.table.shape[1], inputs), (offsets, inputs, outputs)
            given = [
                torch.randn(shape, device=report.device).to(precision)
                for shape in (*shapes, (rows, outputs))
            ]
            expected = _with_gradients(pytorch_kernels, kernel_map, *(t.double() for t in given))
            found = _with_gradients(triton_kernels, kernel_map, *given)
            errors += [
                (a - b).abs().max() / b.abs().max() for a, b in zip(found, expected, strict=True)
            ]
        worst = torch.stack(errors).max().item()
        report.check(f"Triton convolution in {precision}", f"error {worst:.1e}", worst < tolerance)


def _with_gradients(
    kernels: KernelChoice, kernel_map: KernelMap, feat: Tensor, weights: Tensor, grad: Tensor
) -> tuple[Tensor, ...]:
    leaves = feat.detach().requires_grad_(), weights.detach().requires_grad_()
    out = sparse_convolution(*leaves, kernel_map, kernels)
    return out.detach(), *torch.autograd.grad(out, leaves, grad)


def check_steps(report: Report, room: Room, backbone: str, steps: int) -> None:
    """Steps of the PADC loss under autocast, with a weak and a strong view as in `train`."""
    batch, convolves = room.batch(), BACKBONES[backbone].startswith("minkunet:")
    timed = f"{backbone} step on {len(batch.voxels.cells):,} voxels"

    def run(engine: Literal["pytorch", "triton"]) -> tuple[float, float]:
        trainer = room.trainer(ModelSettings(backbone, engine=engine), 20 * steps, report.device)
        first, *_, last = (trainer.step(batch, n)["click"].item() for n in range(steps))
        unlearnt = [
            name
            for name, weight in trainer.network.named_parameters()
            if weight.grad is None or not weight.grad.isfinite().all()
        ]
        title = f"Training {backbone}" + f" with {engine}" * convolves
        found = f"no gradient for {unlearnt[0]}" if unlearnt else f"loss {first:.3f} to {last:.3f}"
        report.check(title, found, last < first and not unlearnt)
        step: Callable[[], object] = partial(trainer.step, batch, steps)
        return first, report.milliseconds(lambda: step)

    expected, plain = run("pytorch")
    if not convolves:
        report.figure(timed, f"{plain:.1f} ms")
    if report.device == "cpu" or not convolves:
        return  # the interpreter would take minutes for a network
    found, triton = run("triton")
    report.check("First losses", f"{abs(found - expected):.1e} apart", abs(found - expected) < 0.02)
    report.figure(
        timed,
        f"PyTorch {plain:.1f} ms, Triton {triton:.1f} ms, {plain / triton:.2f} times as fast",
    )
