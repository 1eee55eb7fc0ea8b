"""Compiles the Triton kernels for a GPU that need not be here, as the product would launch them.

Run with TRITON_INTERPRET=0 and a compute capability. Prints a JSON line for each launch.
"""

import json
import sys
from types import SimpleNamespace

import torch
import triton
from triton.backends.compiler import GPUTarget

from bound3d_ray.method.backends.gpu import triton_kernels
from bound3d_ray.method.backends.gpu.dijkstra import both_ways
from bound3d_ray.method.backends.gpu.march import Ground, Rays
from bound3d_ray.models.sparse import triton_convolution
from bound3d_ray.models.sparse.maps import Neighbours
from bound3d_ray.settings import RaySettings


def compile_only(kernel, grid):
    def launch(*arguments, **options):
        built = kernel.warmup(*arguments, grid=grid, **options)
        ptx = built.asm["ptx"]
        facts = {
            "kernel": kernel.__name__,
            "target": ptx.split(".target ")[1].split()[0],
            "bytes": len(built.asm["cubin"]),
            "shared": built.metadata.shared,
            "bfloat16": arguments[0].dtype == torch.bfloat16,
            "tensor_cores": "mma." in ptx,
            "fused": "fma." in ptx,
        }
        print(json.dumps(facts))

    return launch


target = GPUTarget("cuda", int(sys.argv[1]), 32)
triton.runtime.driver.set_active(
    SimpleNamespace(
        get_current_device=lambda: 0,
        get_current_stream=lambda _: 0,
        get_current_target=lambda: target,
    )
)
triton.JITFunction.__getitem__ = compile_only

links = torch.zeros(8, dtype=torch.int32)
triton_kernels.sweep(both_ways(links, links, links, 4), links.view(4, 2))
around = links.new_zeros(8, 17)
ground = Ground(torch.ones(8, 3), around, around.bool(), torch.ones(8))
triton_kernels.march(ground, Rays(links.long(), torch.ones(8, 3), torch.ones(8)), RaySettings())
for dtype, rows, inputs, outputs in (
    (torch.bfloat16, 40_000, 128, 128),  # the largest tiles
    (torch.bfloat16, 100, 12, 32),
    (torch.float32, 100, 64, 64),
):
    feat, grad = (torch.empty(rows, width, dtype=dtype) for width in (inputs, outputs))
    neighbours = Neighbours(links.new_zeros(27, rows))
    triton_convolution.convolve(feat, feat.new_empty(27, inputs, outputs), neighbours, True)
    triton_convolution.weight_gradient(feat, grad, neighbours)
