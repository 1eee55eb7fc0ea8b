"""Sparse convolution as an implicit GEMM: tiles gather their inputs straight from the table."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from bound3d_ray.models.sparse.convolution import Kernels, pytorch_kernels
from bound3d_ray.models.sparse.maps import Neighbours

_INTERPRETED = tl.constexpr(triton.knobs.runtime.interpret)
_BUSY = 512  # programs that keep a large card busy


def triton_kernels(feat: Tensor) -> Kernels:
    usable = feat.is_cuda or _INTERPRETED
    return Kernels(convolve, weight_gradient) if usable else pytorch_kernels(feat)


def convolve(feat: Tensor, weights: Tensor, neighbours: Neighbours, mirrored: bool) -> Tensor:
    (offsets, inputs, outputs), rows = weights.shape, neighbours.table.shape[1]
    out = feat.new_empty((rows, outputs))
    # Coarse levels have few rows, which small tiles spread over more of the card.
    wide = rows * outputs >= _BUSY * 64 * 128 and feat.element_size() == 2
    tile_rows, tile_out = (128, _tile(outputs, 128)) if wide else (64, _tile(outputs, 64))
    convolve_kernel[(triton.cdiv(rows, tile_rows), triton.cdiv(outputs, tile_out))](
        feat.contiguous(),
        weights.contiguous(),
        neighbours.table,
        out,
        rows,
        offsets,
        inputs,
        outputs,
        mirrored,
        tile_rows,
        _tile(inputs, 32 if inputs % 64 else 64),
        tile_out,
        num_warps=8 if tile_out == 128 else 4,
    )
    return out


def weight_gradient(feat: Tensor, grad: Tensor, neighbours: Neighbours) -> Tensor:
    (offsets, rows), inputs, outputs = neighbours.table.shape, feat.shape[1], grad.shape[1]
    widest = 256 // feat.element_size()
    tile_rows, tile_in, tile_out = 32, _tile(inputs, widest), _tile(outputs, widest)
    tiles = triton.cdiv(inputs, tile_in) * triton.cdiv(outputs, tile_out)
    # Each part of the rows has its own sum. Atomics would make a resumed run differ.
    parts = min(triton.cdiv(_BUSY, offsets * tiles), triton.cdiv(rows, 8 * tile_rows))
    sums = feat.new_empty((parts, offsets, inputs, outputs), dtype=torch.float32)
    weight_gradient_kernel[(offsets, tiles, parts)](
        feat.contiguous(),
        grad,
        neighbours.table,
        sums,
        rows,
        triton.cdiv(rows, parts * tile_rows),
        inputs,
        outputs,
        tile_rows,
        tile_in,
        tile_out,
        num_warps=8 if tile_in * tile_out > 64 * 128 else 4,
    )
    return sums.sum(0)


def _tile(channels: int, most: int) -> int:
    return min(max(triton.next_power_of_2(channels), 16), most)


@triton.jit(do_not_specialize=["rows"])
def convolve_kernel(
    feat: tl.tensor,
    weights: tl.tensor,
    table: tl.tensor,
    out: tl.tensor,
    rows: tl.tensor,
    offsets: tl.constexpr,
    inputs: tl.constexpr,
    outputs: tl.constexpr,
    mirrored: tl.constexpr,
    tile_rows: tl.constexpr,
    tile_in: tl.constexpr,
    tile_out: tl.constexpr,
) -> None:
    row = tl.program_id(0).to(tl.int64) * tile_rows + tl.arange(0, tile_rows)
    column = tl.program_id(1) * tile_out + tl.arange(0, tile_out)[None, :]
    total = tl.zeros((tile_rows, tile_out), tl.float32)
    # One loop over offsets and channels together, which the compiler can pipeline.
    slices: tl.constexpr = (inputs + tile_in - 1) // tile_in
    for step in range(offsets * slices):
        offset, channel = step // slices, step % slices * tile_in + tl.arange(0, tile_in)
        source = tl.load(table + offset * rows.to(tl.int64) + row, row < rows, -1)
        around = _gather(feat, source, channel, inputs)
        matrix = weights + (offsets - 1 - offset if mirrored else offset) * (inputs * outputs)
        inside = (channel[:, None] < inputs) & (column < outputs)
        total = _dot(
            around, tl.load(matrix + channel[:, None] * outputs + column, inside, 0), total
        )
    inside = (row[:, None] < rows) & (column < outputs)
    tl.store(out + row[:, None] * outputs + column, total, inside)


@triton.jit(do_not_specialize=["rows", "steps"])
def weight_gradient_kernel(
    feat: tl.tensor,
    grad: tl.tensor,
    table: tl.tensor,
    sums: tl.tensor,
    rows: tl.tensor,
    steps: tl.tensor,
    inputs: tl.constexpr,
    outputs: tl.constexpr,
    tile_rows: tl.constexpr,
    tile_in: tl.constexpr,
    tile_out: tl.constexpr,
) -> None:
    offset, tile, part = tl.program_id(0).to(tl.int64), tl.program_id(1), tl.program_id(2)
    across: tl.constexpr = (outputs + tile_out - 1) // tile_out
    channel = tile // across * tile_in + tl.arange(0, tile_in)
    column = tile % across * tile_out + tl.arange(0, tile_out)
    total = tl.zeros((tile_in, tile_out), tl.float32)
    for step in range(steps):
        row = (part * steps + step) * tile_rows + tl.arange(0, tile_rows)
        source = tl.load(table + offset * rows + row, row < rows, -1)
        change = _gather(grad, tl.where(source >= 0, row, -1), column, outputs)
        total = _dot(tl.trans(_gather(feat, source, channel, inputs)), change, total)
    matrix = sums + (part * tl.num_programs(0) + offset) * (inputs * outputs)
    inside = (channel[:, None] < inputs) & (column[None, :] < outputs)
    tl.store(matrix + channel[:, None] * outputs + column[None, :], total, inside)


@triton.jit
def _gather(matrix: tl.tensor, row: tl.tensor, column: tl.tensor, width: tl.constexpr) -> tl.tensor:
    """Zeros for the row -1."""
    inside = (row[:, None] >= 0) & (column[None, :] < width)
    return tl.load(matrix + row[:, None].to(tl.int64) * width + column[None, :], inside, 0)


@triton.jit
def _dot(a: tl.tensor, b: tl.tensor, total: tl.tensor) -> tl.tensor:
    if _INTERPRETED:  # it stores bfloat16 but cannot multiply it
        a, b = a.to(tl.float32), b.to(tl.float32)
    return tl.dot(a, b, total, input_precision="ieee")
