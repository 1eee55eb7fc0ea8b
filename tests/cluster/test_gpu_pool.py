"""Labelling through GPU workers, on a Ray that declares a GPU whose work a CPU then does."""

import os
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import ray
import torch

from bound3d_ray.cluster import gpu_pool
from bound3d_ray.config.execution import WorkerSettings
from bound3d_ray.method.backends.gpu import card
from bound3d_ray.training import network
from tests.commands import bound3d, label, label_arguments, names, summary, table

pytestmark = pytest.mark.services
SHAKY_CARD = """
import os, ray
from bound3d_ray import cli
from bound3d_ray.cluster import gpu_pool
from bound3d_ray.cluster import resources

class Shaky(gpu_pool._Actor):
    @ray.method(num_returns=2)
    def run(self, step, *arguments):
        import torch

        def shaky(scene, *rest):
            assert ray.get_runtime_context().get_assigned_resources()["GPU"] == 0.5
            if step.__name__ == "_forward":
                with open(os.environ["PASSES"], "ab") as passes:
                    is_too_large = passes.write(b".") and passes.tell() == 2
            else:
                name = getattr(scene, "record", None) and scene.record.scene
                is_too_large = name == "plain"
                if name == "site/deep":
                    os._exit(1)
            if is_too_large:
                raise torch.OutOfMemoryError
            return step(scene, *rest)

        return super().run(shaky, *arguments)

gpu_pool._Actor, gpu_pool.DEVICE = Shaky, "cpu"
resources.Cluster.uses_gpus = lambda *_, **__: True
cli.main()
"""


def with_a_shaky_card(arguments, **variables):
    environment = os.environ | {"RAY_OVERRIDE_RESOURCES": '{"GPU": 1}'} | variables
    command = [sys.executable, "-c", SHAKY_CARD, *map(str, arguments)]
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=400)


def test_gpu_workers_give_the_same_labels_and_cpus_finish_what_they_cannot(rooms, clean):
    (rooms / "scans/broken.ply").write_text("ply\n")
    (rooms / "clicks/broken.csv").write_text("index,label\n1,wall\n")
    chosen = "workers={device: cuda, per_gpu: 2}", "cluster={cpus: 1, tasks_per_cpu: 1}"  # in turn
    arguments = label_arguments(rooms, *(part for one in chosen for part in ("--set", one)))
    ran = with_a_shaky_card(arguments)
    assert ran.returncode == 1, ran.stderr
    said = summary(rooms / "out")
    assert "broken.ply: truncated" in said["failures"].pop("broken")
    assert not said["failures"]
    for scene in ("filmed", "plain", "site/deep"):
        assert table(rooms / "out", scene) == table(clean, scene)
    assert "propagation on a GPU" in said["seconds_by_stage"]
    assert "plain: finished on a CPU, since it was too large for the GPU's memory" in ran.stdout
    assert "site/deep: finished on a CPU, since its GPU worker was lost" in ran.stdout


def test_predict_keeps_the_network_on_the_card_and_a_cpu_does_what_does_not_fit(
    trained, generated, tmp_path
):
    predict = "predict", trained[0], generated / "scans", "--set", "prediction.passes=2", "--out"
    assert bound3d(*predict, tmp_path / "cpu").status == 0
    settings = "--set", "workers={device: cuda, per_gpu: 2}", "--set", "cluster.cpus=1"
    ran = with_a_shaky_card([*predict, tmp_path / "card", *settings], PASSES=f"{tmp_path}/passes")
    assert ran.returncode == 0, ran.stderr
    assert (tmp_path / "passes").read_text() == "." * 6
    for scene in ("filmed", "plain", "site/deep"):
        assert np.mean(names(tmp_path / "card", scene) == names(tmp_path / "cpu", scene)) > 0.999


def test_auto_neither_waits_for_a_card_nor_uses_one_that_does_not_work(monkeypatch):
    said, answers = [], {}

    class Actor:
        def __init__(self):
            self.start = SimpleNamespace(remote=lambda *_: self)
            answers[self] = "starting"

    monkeypatch.setattr(
        ray, "remote", lambda _: SimpleNamespace(options=lambda **_: SimpleNamespace(remote=Actor))
    )
    monkeypatch.setattr(
        ray, "wait", lambda starts, timeout: (starts * (answers[starts[0]] != "starting"), [])
    )
    monkeypatch.setattr(gpu_pool, "_LOOK_SECONDS", -1)
    cluster = SimpleNamespace(amounts={"GPU": [1, 1], "CPU": [8, 8]}.get)
    pool = gpu_pool.GpuPool(cluster, answers.get, said.append, WorkerSettings(per_gpu=1), 100)
    assert not pool.has_room(1)
    old, good = answers
    answers |= {old: "it has no kernels", good: None}
    with pool.worker(1) as first, pool.worker(1) as second:
        assert (first.actor, second) == (good, None)
    assert (said, len(answers)) == (["A GPU is passed over, since it has no kernels"], 2)


def test_a_card_that_is_listed_but_cannot_compute_is_passed_over(monkeypatch):
    def no_kernel(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", no_kernel)
    monkeypatch.setattr(network, "why_unusable", card.why_unusable.__wrapped__)
    assert network.local_device(WorkerSettings(), (said := []).append) == "cpu"
    assert "no kernel image" in said[0]


def test_insisting_on_a_gpu_that_is_not_there_is_an_error(rooms):
    ran = label(rooms, "--set", "workers.device=cuda")
    assert ran.status == 2
    assert "no GPU" in ran.err
