"""What is asked of a cluster, given the nodes that it has and those that it can start."""

import itertools

import pytest
import ray

from bound3d_ray.cluster import autoscaler, resources
from bound3d_ray.cluster.resources import Cluster
from bound3d_ray.config.execution import ClusterSettings, WorkerSettings
from bound3d_ray.errors import RunStoppedError, UsageError

GB = 1 << 30
HEAD = {"memory": 64 * GB}
CPU_NODE, GPU_NODE = {"CPU": 16, "memory": 40 * GB}, {"CPU": 4, "GPU": 1, "memory": 10 * GB}
FLEET = [CPU_NODE] * 10 + [GPU_NODE] * 2


@pytest.fixture
def cluster_of(monkeypatch):
    def make(live, startable=(), address="10.0.0.1"):
        described = {"Alive": True, "NodeManagerAddress": address}
        monkeypatch.setattr(
            ray, "nodes", lambda: [described | {"Resources": node} for node in live]
        )
        monkeypatch.setattr(autoscaler, "startable_nodes", lambda: list(startable))
        return Cluster(ClusterSettings())

    return make


class Task:
    def options(self, **options):
        self.asked = options
        return self

    def remote(self):
        return self.asked


@pytest.mark.parametrize(
    ("address", "live", "startable", "count", "share"),
    [
        ("127.0.0.1", [{"CPU": 8}], [], 1, {"CPU": 8}),
        ("127.0.0.1", [{"CPU": 8}], [], 3, {"CPU": 2}),
        ("127.0.0.1", [{"CPU": 2}], [], 3, {"CPU": 0.66}),
        ("10.0.0.1", [{"CPU": 6}, {"CPU": 6}], [], 3, {"CPU": 3}),
        ("10.0.0.1", [{"CPU": 64}, {"CPU": 8, "GPU": 2}], [], 2, {"CPU": 4, "GPU": 1}),
        ("10.0.0.1", [HEAD], FLEET, 20, {"CPU": 8}),
        ("10.0.0.1", [HEAD, CPU_NODE], FLEET, 2, {"CPU": 4, "GPU": 1}),
    ],
)
def test_workers_get_the_largest_share_that_fits(
    cluster_of, address, live, startable, count, share
):
    cluster = cluster_of(live, startable, address)
    assert cluster.worker_share(WorkerSettings(), count, "GPU" in share) == share


@pytest.mark.parametrize(
    ("live", "startable", "cpus", "gpus", "room"),
    [
        ([GPU_NODE], [], 3, False, 1),
        ([GPU_NODE], [], None, True, 1),
        ([HEAD], [], None, False, 0),
        ([HEAD], FLEET, 17, False, 0),
        ([HEAD], FLEET, None, True, 2),
    ],
)
def test_workers_that_can_never_fit_are_refused(cluster_of, live, startable, cpus, gpus, room):
    with pytest.raises(UsageError, match=f"cannot hold 3 worker.*room for {room}$"):
        cluster_of(live, startable).worker_share(WorkerSettings(cpus=cpus), 3, gpus)


def test_gpus_and_cpus_that_will_never_come_are_refused(cluster_of):
    with pytest.raises(UsageError, match="no GPU"):
        cluster_of([HEAD], [CPU_NODE]).uses_gpus(WorkerSettings(device="cuda"))
    with pytest.raises(UsageError, match="no CPU"):
        cluster_of([HEAD]).run([], 1)


@pytest.mark.parametrize(
    ("live", "startable", "waits", "answer", "problem"),
    [
        ([HEAD], FLEET, 5, None, None),  # for the autoscaler
        ([GPU_NODE], [], 0, "it is too old", "it is too old"),
        ([GPU_NODE], [], 10**9, None, "other jobs hold all GPUs"),
        ([HEAD], FLEET, 10**9, None, "no GPU has answered in time"),
    ],
)
def test_the_probe_ends_and_says_why_a_gpu_is_passed_over(
    cluster_of, monkeypatch, caplog, live, startable, waits, answer, problem
):
    looks = itertools.count()
    monkeypatch.setattr(resources, "_why_unusable", Task().options())
    monkeypatch.setattr(resources, "_SECONDS_FOR_A_NEW_GPU", 0.2)
    monkeypatch.setattr(ray, "wait", lambda tasks, timeout: (tasks * (next(looks) >= waits), []))
    monkeypatch.setattr(ray, "available_resources", lambda: {"CPU": 4})
    monkeypatch.setattr(ray, "cancel", lambda task, force: None)
    monkeypatch.setattr(ray, "get", lambda _: answer)
    cluster = cluster_of(live, startable)
    assert cluster.uses_gpus(WorkerSettings()) == (not problem)
    if problem:
        assert f"Using CPUs, since {problem}" in caplog.text
        with pytest.raises(UsageError, match=problem):
            cluster.uses_gpus(WorkerSettings(device="cuda"))


@pytest.mark.parametrize(
    ("live", "startable", "asked"),
    [
        ([HEAD], FLEET, 40 * GB),
        ([HEAD, GPU_NODE], [], 10 * GB),
        ([HEAD, CPU_NODE], [{"CPU": 2}], None),  # the autoscaler would find no node with memory
    ],
)
def test_a_task_asks_for_no_more_than_its_node_has(cluster_of, live, startable, asked):
    assert cluster_of(live, startable).task(Task(), 50 * GB)()["memory"] == asked


def test_the_tasks_that_wait_grow_with_the_work_but_never_call_for_a_gpu_node(cluster_of):
    assert [cluster_of([HEAD], FLEET).capacity(n) for n in (5, 5000, 10**6)] == [2, 50, 160]
    assert cluster_of([HEAD, *[CPU_NODE] * 10], FLEET).capacity(10**6) == 160
    assert cluster_of([HEAD, CPU_NODE]).capacity(10**6) == 32


def test_a_run_stops_when_its_nodes_have_gone_for_good(cluster_of, monkeypatch):
    live = [HEAD, CPU_NODE, GPU_NODE]
    cluster = cluster_of(live)
    monkeypatch.setattr(resources, "RECOUNT_SECONDS", 0)
    monkeypatch.setattr(resources, "_SECONDS_TO_REJOIN", 0)
    monkeypatch.setattr(ray, "wait", lambda tasks, **_: ([], tasks))

    def flow():
        submit = cluster.task(Task(), 20 * GB)
        live.remove(CPU_NODE)
        yield [lambda: str(submit())]

    with pytest.raises(RunStoppedError, match="have left the cluster"):
        list(cluster.run([flow()], 1))
