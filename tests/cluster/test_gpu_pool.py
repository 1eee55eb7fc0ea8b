"""Labelling through GPU workers, on a Ray that declares a GPU whose work a CPU then does."""

import os
import subprocess
import sys

import pytest

from tests.commands import label, label_arguments, summary, table

pytestmark = pytest.mark.services
SHAKY_CARD = """
import os, ray
from bound3d_ray import cli
from bound3d_ray.cluster import gpu_pool
from bound3d_ray.cluster import resources

class Shaky(gpu_pool._Solver):
    def __init__(self, *arguments):
        assert ray.get_runtime_context().get_assigned_resources()["GPU"] == 0.5
        super().__init__(*arguments)

    @ray.method(num_returns=2)
    def solve(self, step, *arguments):
        import torch

        def shaky(scene, *rest):
            if scene.record.scene == "plain":
                raise torch.OutOfMemoryError
            if scene.record.scene == "site/deep":
                os._exit(1)
            return step(scene, *rest)

        return super().solve(shaky, *arguments)

gpu_pool._Solver, gpu_pool.DEVICE = Shaky, "cpu"
resources.Cluster.uses_gpus = lambda *_, **__: True
cli.main()
"""


def test_gpu_workers_give_the_same_labels_and_cpus_finish_what_they_cannot(rooms, clean):
    (rooms / "scans/broken.ply").write_text("ply\n")
    (rooms / "clicks/broken.csv").write_text("index,label\n1,wall\n")
    chosen = "workers={device: cuda, per_gpu: 2}", "cluster={cpus: 1, tasks_per_cpu: 1}"  # in turn
    arguments = label_arguments(rooms, *(part for one in chosen for part in ("--set", one)))
    environment = os.environ | {"RAY_OVERRIDE_RESOURCES": '{"GPU": 1}'}
    command = [sys.executable, "-c", SHAKY_CARD, *map(str, arguments)]
    ran = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=400)
    assert ran.returncode == 1, ran.stderr
    said = summary(rooms / "out")
    assert "broken.ply: truncated" in said["failures"].pop("broken")
    assert not said["failures"]
    for scene in ("filmed", "plain", "site/deep"):
        assert table(rooms / "out", scene) == table(clean, scene)
    assert "propagation on a GPU" in said["seconds_by_stage"]
    assert "plain: finished on a CPU, since it was too large for the GPU's memory" in ran.stdout
    assert "site/deep: finished on a CPU, since its GPU worker was lost" in ran.stdout


def test_insisting_on_a_gpu_that_is_not_there_is_an_error(rooms):
    ran = label(rooms, "--set", "workers.device=cuda")
    assert ran.status == 2
    assert "no GPU" in ran.err
