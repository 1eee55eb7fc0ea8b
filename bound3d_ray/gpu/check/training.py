"""The Triton convolution against PyTorch's, and whole training steps on the device."""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from bound3d_ray.config.training import LearningSettings
from bound3d_ray.gpu.check.report import Report
from bound3d_ray.models.settings import BACKBONES, ModelSettings
from bound3d_ray.models.sparse.convolution import KernelChoice, pytorch_kernels, sparse_convolution
from bound3d_ray.models.sparse.maps import KernelMap, first_level
from bound3d_ray.models.sparse.triton_convolution import triton_kernels
from bound3d_ray.scene import Cloud, Truth
from bound3d_ray.synthetic.furniture import CLASSES
from bound3d_ray.training.augment import Batch
from bound3d_ray.training.inputs import Surface, stack, voxelise
from bound3d_ray.training.trainer import Trainer

# Of the largest value. bfloat16 keeps 8 bits.
_TOLERANCES = {torch.float32: 1e-4, torch.bfloat16: 2e-2}


def check_convolution(report: Report, cloud: Cloud, widths: list[tuple[int, int]]) -> None:
    """Against PyTorch's gathering in float64."""
    cells = torch.from_numpy(voxelise(_surface(cloud), 0.03).cells).to(report.device)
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


def check_steps(report: Report, cloud: Cloud, truth: Truth, backbone: str, steps: int) -> None:
    """Steps of the PADC loss, kernel maps included, with a weak and a strong view as in `train`."""
    view, count = voxelise(_surface(cloud), 0.03), len(cloud.coord)
    clicked = (np.arange(count) % 100 == 0) & (truth.segment >= 0)
    batch = Batch(stack([view, view]), truth.segment, clicked, np.zeros(count, np.float32))
    counts = np.bincount(truth.segment + 1, minlength=len(CLASSES) + 1)[1:].tolist()
    convolves = BACKBONES[backbone].startswith("minkunet:")
    timed = f"{backbone} step on {len(batch.voxels.cells):,} voxels"

    def run(engine: Literal["native", "triton"]) -> tuple[float, float]:
        settings = LearningSettings(model=ModelSettings(backbone, engine=engine))
        trainer = Trainer(settings, counts, 20 * steps, torch.device(report.device))
        first, *_, last = (trainer.step(batch, n)["click"].item() for n in range(steps))
        title = f"Training with {engine}" if convolves else f"Training {backbone}"
        report.check(title, f"loss {first:.3f} to {last:.3f}", last < first)
        step: Callable[[], object] = partial(trainer.step, batch, steps)
        return first, report.milliseconds(lambda: step)

    expected, plain = run("native")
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


def _surface(cloud: Cloud) -> Surface:
    assert cloud.colour is not None
    colour = cloud.colour / np.float32(255)
    return Surface(cloud.coord, colour, np.zeros_like(colour), colour[:, 0], colour[:, 0] > 0.5)
