"""The Triton kernels compile for real cards, and the GPU check runs with few libraries."""

import json
import os
import subprocess
import sys

import pytest

SHARED_MEMORY = 99 * 1024  # for a program, on the smallest cards of these generations
ABSENT = ("ray", "open3d", "pydantic", "typer", "yaml", "rich", "safetensors", "s3fs", "pandas")


@pytest.mark.parametrize("capability", [80, 90])
def test_every_kernel_compiles(capability, tmp_path):
    environment = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-m", "tests.compile_triton", str(capability)]
    ran = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    built = list(map(json.loads, ran.stdout.splitlines()))
    kernels = {build["kernel"].removesuffix("_kernel") for build in built}
    assert kernels == {"march", "sweep", "convolve", "weight_gradient"}
    for build in built:
        assert build["target"].startswith(f"sm_{capability}")
        assert build["bytes"] > 0
        assert build["shared"] <= SHARED_MEMORY
        assert build["tensor_cores"] == build["bfloat16"]
        assert not (build["kernel"] == "march_kernel" and build["fused"])


def test_the_gpu_check_passes_on_the_cpu_without_the_other_dependencies():
    program = (
        f"import runpy, sys; sys.modules.update(dict.fromkeys({ABSENT}));"
        "runpy.run_module('bound3d_ray.gpu.check', run_name='__main__')"
    )
    command = [sys.executable, "-c", program, "--device", "cpu"]
    ran = subprocess.run(command, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    assert [line.split()[0] for line in ran.stdout.splitlines()].count("ok") == 8
