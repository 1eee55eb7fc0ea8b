"""Sparse convolution in float32 on a CPU: only the links that exist, with no gathered copies.

Each sum is made by one thread in a fixed order, so results do not depend on the thread count.
"""

from collections.abc import Callable
from contextlib import nullcontext
from threading import Lock
from typing import NamedTuple, cast

import numba
import numpy as np
import torch
from numba import prange
from torch import Tensor
from torch.nn.functional import pad

from bound3d_ray.arrays import Floats, Function, Ints, kernel
from bound3d_ray.models.sparse.register_tile import COLUMNS, ROWS, add_outer_products, add_products

_BLOCK = 256  # output rows whose inputs stay in the cache through all offsets

# OpenMP is the pool that PyTorch uses, so the two never compete for cores.
numba.config.THREADING_LAYER_PRIORITY = ["omp", "workqueue", "tbb"]
_one_caller = Lock()  # "workqueue" aborts the process if two threads use it at once


class Pairs(NamedTuple):
    """The links of block `b` through offset `k` are `links[start[b, k]:start[b, k + 1]]`."""

    start: Ints
    links: Ints  # (L, 2) input row, output row


def _threaded(function: Function) -> Function:
    return cast(Function, numba.njit(cache=True, nogil=True, parallel=True)(function))


def _on_torchs_threads(function: Callable[..., None], *arguments: object) -> None:
    threads = torch.get_num_threads()
    numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))
    if torch.get_num_threads() != threads:  # starting Numba's pool resets the one that they share
        torch.set_num_threads(threads)
    with _one_caller if numba.threading_layer() == "workqueue" else nullcontext():
        function(*arguments)


def convolve(feat: Tensor, weights: Tensor, pairs: Pairs, rows: int, mirrored: bool) -> Tensor:
    offsets, inputs, outputs = weights.shape
    out = feat.new_empty((rows, outputs + -outputs % COLUMNS))
    panels = feat.new_empty((out.shape[1] // COLUMNS * offsets * inputs, COLUMNS)).numpy()
    _on_torchs_threads(_pack, weights.detach().numpy()[:: -1 if mirrored else 1], panels)
    _on_torchs_threads(_convolve, _rows(feat), panels, *pairs, out.numpy())
    return out[:, :outputs].contiguous()


def weight_gradient(feat: Tensor, grad: Tensor, pairs: Pairs) -> Tensor:
    offsets, outputs = pairs.start.shape[1] - 1, grad.shape[1]
    if outputs % COLUMNS:
        grad = pad(grad, (0, -outputs % COLUMNS))
    out = feat.new_zeros((offsets * feat.shape[1], grad.shape[1]))
    arrays = _rows(feat), _rows(grad), *pairs, out.numpy()
    _on_torchs_threads(_weight_gradient, *arrays, min(torch.get_num_threads(), offsets))
    return out.view(offsets, feat.shape[1], -1)[..., :outputs]


def _rows(matrix: Tensor) -> Floats:
    return matrix.detach().contiguous().numpy()


def list_pairs(table: Ints) -> Pairs:
    start = np.empty((-(-table.shape[1] // _BLOCK), len(table) + 1), np.int64)
    links = np.empty((np.count_nonzero(table >= 0) + 1, 2), np.int32)
    _list_pairs(table, start, links)
    return Pairs(start, links)


@kernel
def _list_pairs(table: Ints, start: Ints, links: Ints) -> None:
    count = 0
    for block in range(len(start)):
        for offset in range(len(table)):
            start[block, offset] = count
            for row in range(block * _BLOCK, min((block + 1) * _BLOCK, table.shape[1])):
                # Written even if absent, and then overwritten: a branch here is unpredictable.
                links[count, 0], links[count, 1] = table[offset, row], row
                count += table[offset, row] >= 0
        start[block, -1] = count


@_threaded
def _pack(weights: Floats, panels: Floats) -> None:
    """Cuts the weights into strips of COLUMNS, each of which lies together in memory."""
    offsets, inputs, outputs = weights.shape
    strips = len(panels) // (offsets * inputs)
    for offset in prange(offsets):
        for strip in range(strips):
            top, left = (strip * offsets + offset) * inputs, strip * COLUMNS
            panel, part = panels[top : top + inputs], weights[offset, :, left : left + COLUMNS]
            if left + COLUMNS > outputs:
                panel[:] = 0
            for channel in range(inputs):
                for column in range(part.shape[1]):
                    panel[channel, column] = part[channel, column]


@_threaded
def _convolve(feat: Floats, panels: Floats, start: Ints, links: Ints, out: Floats) -> None:
    offsets, strips = start.shape[1] - 1, out.shape[1] // COLUMNS
    for task in prange(len(start) * strips):
        block, strip = divmod(np.int64(task), strips)
        for row in range(block * _BLOCK, min((block + 1) * _BLOCK, len(out))):
            for column in range(COLUMNS):
                out[row, np.uint64(strip * COLUMNS + column)] = 0
        for offset in range(offsets):
            top, end = (strip * offsets + offset) * feat.shape[1], start[block, offset + 1]
            for at in range(start[block, offset], end, ROWS):
                add_products(out, strip * COLUMNS, feat, panels, top, links, at, end)


@_threaded
def _weight_gradient(
    feat: Floats, grad: Floats, start: Ints, links: Ints, out: Floats, shares: int
) -> None:
    inputs = feat.shape[1]
    for share in prange(shares):
        for block in range(len(start)):
            for offset in range(np.int64(share), start.shape[1] - 1, shares):
                at, end, top = start[block, offset], start[block, offset + 1], offset * inputs
                for column in range(0, grad.shape[1] if end > at else 0, COLUMNS):
                    for row in range(0, inputs, ROWS):
                        add_outer_products(out, top, row, column, feat, grad, links, at, end)
