"""The scheduler, and the Ray that the command starts for itself."""

import contextlib
import ipaddress
import os
import subprocess
import sys
import time
from functools import partial

import psutil
import ray

from bound3d_ray.cluster.coordinator import Coordinator
from bound3d_ray.cluster.scheduler import run_flows
from bound3d_ray.settings import RoundSettings
from tests.commands import label_arguments, table

# Loaded into every Python process of a run. It notes the hosts they name, and lets only ours by.
WATCH_SOCKETS = """
import os, sys

def watch(event, arguments):
    if event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    elif event == "socket.getaddrinfo":
        host = arguments[0]
    else:
        return
    if host not in (None, "localhost", "127.0.0.1", "::1"):
        with open(os.environ["HOSTS_LOG"], "a") as log:
            print(host, file=log)
        raise OSError("outside host")

sys.addaudithook(watch)
with open(os.environ["HOSTS_LOG"], "a") as log:
    print("watching", file=log)
"""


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
    for outcome in run_flows(map(flow, range(6)), lambda: 3):
        ended.append(outcome)
        if len(ended) == 5:
            gate.touch()
    assert sorted(ended) == [300 + 3 * number for number in range(6)]
    assert ended[-1] == 300
    assert peak <= 3


def test_the_actor_keeps_rates_and_decides(cluster):
    coordinator = Coordinator(RoundSettings(min_gain=0.1))
    assert coordinator.another_round("a", [0.2, 0.5])
    assert not coordinator.another_round("b", [0.2, 0.25])
    assert coordinator.rates() == {"a": [0.2, 0.5], "b": [0.2, 0.25]}


def test_an_embedded_ray_stays_on_loopback_and_one_worker_gives_the_same_labels(
    generated, clean, tmp_path
):
    (tmp_path / "sitecustomize.py").write_text(WATCH_SOCKETS)
    environment = {
        k: v for k, v in os.environ.items() if not k.startswith("RAY_") or k == "RAY_TMPDIR"
    }
    environment |= {
        "HOME": str(tmp_path),
        "PYTHONPATH": str(tmp_path),
        "HOSTS_LOG": f"{tmp_path}/hosts",
    }
    settings = ["--set", "cluster.cpus=1", "--set", "cluster.views_per_task=3"]
    arguments = label_arguments(generated, *settings, out=tmp_path / "out")
    listening = set()
    with psutil.Popen([sys.executable, "-m", "bound3d_ray", *arguments], env=environment) as run:
        while run.poll() is None:
            with contextlib.suppress(psutil.Error):
                for process in [run, *run.children(recursive=True)]:
                    listening |= {
                        c.laddr.ip for c in process.net_connections() if c.status == "LISTEN"
                    }
            time.sleep(0.3)
    assert run.returncode == 0
    assert set((tmp_path / "hosts").read_text().split()) == {"watching"}
    addresses = [ipaddress.ip_address(ip.removeprefix("::ffff:")) for ip in listening]
    assert addresses
    assert all(address.is_loopback for address in addresses), addresses
    for scene in ("filmed", "plain", "site/deep"):
        assert table(tmp_path / "out", scene) == table(clean, scene)


def test_the_demo_runs_from_any_folder(tmp_path):
    command = [sys.executable, "-m", "bound3d_ray", "demo"]
    printed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "3 labelled, 0 reused, 0 failed" in printed.stdout
    assert "3 scene(s): coverage 9" in printed.stdout
    assert (tmp_path / "bound3d-demo/pictures/room1.png").exists()
