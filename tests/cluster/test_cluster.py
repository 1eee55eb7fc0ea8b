"""The scheduler, and the Ray that the command starts for itself."""

import os
import re
import shutil
import subprocess
import sys
import time
from functools import partial
from unittest import mock

import pytest
import ray

from bound3d_ray.cluster.coordinator import Coordinator
from bound3d_ray.cluster.each_scene import SceneCall, for_each_scene
from bound3d_ray.cluster.on_ray import RayExecutor
from bound3d_ray.cluster.ray_private import off_the_network
from bound3d_ray.cluster.resources import Cluster, ended_tasks
from bound3d_ray.cluster.scheduler import run_flows
from bound3d_ray.config.execution import ClusterSettings
from bound3d_ray.errors import InputError, UsageError
from bound3d_ray.settings import RoundSettings
from tests.commands import label, label_arguments, summary, table
from tests.watched import run_watched

pytestmark = pytest.mark.services


def test_tasks_in_flight_are_bounded_and_a_slow_flow_holds_up_no_other(cluster, tmp_path):
    gate, submitted, peak = tmp_path / "gate", [], 0

    @ray.remote
    def work(value):
        deadline = time.monotonic() + 60
        while value == 0 and not gate.exists() and time.monotonic() < deadline:
            time.sleep(0.02)
        return value

    def submit(value):
        nonlocal peak
        submitted.append(work.remote(value))
        peak = max(peak, len(ray.wait(submitted, num_returns=len(submitted), timeout=0)[1]))
        return submitted[-1]

    def flow(number):
        parts = yield [partial(submit, number + step) for step in (0, 100, 200)]
        total = yield [partial(submit, sum(ray.get(parts)))]
        return ray.get(total[0])

    ended = []
    for outcome in run_flows(map(flow, range(6)), lambda: 3, ended_tasks):
        ended.append(outcome)
        if len(ended) == 5:
            gate.touch()
    assert sorted(ended) == [300 + 3 * number for number in range(6)]
    assert ended[-1] == 300
    assert peak <= 3


def test_the_actor_keeps_rates_and_decides(cluster):
    coordinator = Coordinator(RoundSettings(min_gain=0.1))
    assert coordinator.report("a", [0.2, 0.5])
    assert not coordinator.report("b", [0.2, 0.25])
    assert coordinator.rates() == {"a": [0.2, 0.5], "b": [0.2, 0.25]}


def test_a_shared_task_that_is_lost_costs_only_its_unfinished_scenes(cluster, rooms, monkeypatch):
    def dies_after_one(step, calls, threads):
        outcome = step(*calls[0])
        return os._exit(1) if len(calls) > 1 else [outcome]

    shutil.rmtree(rooms / "scans/filmed")
    alone, clean = ("--set", "collection.sample=0"), rooms / "clean"
    assert label(rooms, *alone, "--set", "cluster.executor=local", out=clean).status == 0
    monkeypatch.setattr("bound3d_ray.cluster.each_scene._LEAST_TASKS_PER_CPU", 0.25)
    monkeypatch.setattr("bound3d_ray.cluster.each_scene.run_scenes", dies_after_one)
    with mock.patch.object(Cluster, "task", autospec=True, side_effect=Cluster.task) as task:
        assert label(rooms, *alone).status == 0
    [(job, _)] = task.call_args.args[5]
    assert (task.call_count, job.scan.name) == (2, "site/deep")
    assert summary(rooms / "out")["labelled"] == ["plain", "site/deep"]
    for scene in ("plain", "site/deep"):
        assert table(rooms / "out", scene) == table(clean, scene)


def test_scenes_that_share_a_task_keep_their_own_outcomes(cluster, monkeypatch):
    def step(number):
        if number == 1:
            raise InputError("one.ply: truncated")
        return os._exit(1) if number == 6 else 10 * number

    monkeypatch.setattr("bound3d_ray.cluster.each_scene.bundle_size", lambda *_: 4)
    calls = [SceneCall(f"s{number}", 1 << 20, (number,)) for number in range(8)]
    with mock.patch.object(Cluster, "task", autospec=True, side_effect=Cluster.task) as task:
        outcomes = dict(for_each_scene(RayExecutor(ClusterSettings()), "", step, calls, len(calls)))
    assert [len(call.args[5]) for call in task.call_args_list] == [4, 4] + [1] * 6
    assert outcomes.pop("s1").cause == "one.ply: truncated"
    assert "crashed" in outcomes.pop("s6").cause
    assert outcomes == {f"s{number}": 10 * number for number in (0, 2, 3, 4, 5, 7)}


def test_an_embedded_ray_stays_on_loopback_and_one_worker_gives_the_same_labels(
    generated, clean, tmp_path
):
    settings = ["--set", "cluster={executor: ray, cpus: 1}", "--set", "cluster.views_per_task=3"]
    ran = run_watched(label_arguments(generated, *settings, out=tmp_path / "out"), tmp_path)
    assert (ran.status, "token" in ran.out, "Traceback" in ran.out) == (0, False, False)
    for scene in ("filmed", "plain", "site/deep"):
        assert table(tmp_path / "out", scene) == table(clean, scene)


def test_a_ray_that_cannot_be_kept_off_the_network_is_refused_and_others_only_start_slower(
    monkeypatch,
):
    monkeypatch.delattr("ray._private.node.Node.start_log_monitor")
    with off_the_network():
        assert not ray._private.ray_constants.ENABLE_RAY_CLUSTER
    monkeypatch.delattr("ray._private.services.start_api_server")
    with pytest.raises(UsageError, match="cannot be kept off the network"), off_the_network():
        pass


def test_a_ray_that_cannot_start_says_why_in_one_line(generated, tmp_path):
    arguments = label_arguments(generated, "--set", "cluster.executor=ray", out=tmp_path / "out")
    environment = os.environ | {"RAY_TMPDIR": str(tmp_path / ("too long for a socket" * 6))}
    command = [sys.executable, "-m", "bound3d_ray", *arguments]
    ran = subprocess.run(command, env=environment, capture_output=True, text=True)
    [line] = ran.stderr.splitlines()
    assert (ran.returncode, line.startswith("Error: Ray did not start")) == (1, True)


def test_the_demo_runs_from_any_folder(tmp_path):
    command = [sys.executable, "-m", "bound3d_ray", "demo"]
    printed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "3 labelled, 0 reused, 0 failed" in printed.stdout
    assert "3 scene(s): coverage 9" in printed.stdout
    assert (tmp_path / "bound3d-demo/pictures/room1.png").exists()
    accuracy = re.findall(r"1 scene\(s\): coverage 100.0, purity (\S+),", printed.stdout)
    assert float(accuracy[0]) > 85
    assert (tmp_path / "bound3d-demo/demo-prediction/pictures/room4.png").exists()
