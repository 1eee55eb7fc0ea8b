"""A Ray cluster on this machine, made with `ray start` and used with `ray job submit`.

The head has no CPU. Each node has its own address, home and temporary folder.
"""

import contextlib
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import psutil

from tests.commands import Ran
from tests.gates import gate
from tests.minio import wait_for
from tests.ports import reserve_port
from tests.watched import family, kill

ROOT = Path(__file__).parents[1]
RAY = sys.executable, "-m", "ray.scripts.scripts"
GATED = "\nfrom gates import gated\nlabel_prepared = gated(label_prepared)\n"
# `ray start` joins a cluster only in a mode that also looks for its address by way of 8.8.8.8.
START = """
import sys
from ray._private import ray_constants, services
from ray.scripts import scripts
ray_constants.ENABLE_RAY_CLUSTER = True
services.get_node_ip_address = lambda *_, address=sys.argv[1].partition("=")[2]: address
if "--head" not in sys.argv:  # in Ray 2.53, the head's drivers would then take this for their node
    services.write_node_ip_address = lambda *_: None
sys.argv[1:1] = "start", "--block"
scripts.main()
"""
ANY_PORTS = "--min-worker-port=0", "--max-worker-port=0"
# Ray 2.53 would choose their ports some time before it opens them.
AGENTS = "dashboard-agent-listen", "dashboard-agent-grpc", "runtime-env-agent", "metrics-export"


class Nodes:
    def __init__(self, head_address="127.0.0.2", *head_options, **environment):
        self.folder = Path(tempfile.mkdtemp())  # short, as the paths of Ray's sockets must be
        self.port, self._jobs = reserve_port(), f"http://127.0.0.1:{reserve_port()}"
        self._head_address, self._head_options, self.running = head_address, head_options, {}
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("RAY_", "PYTHONP"))}
        self._environment = inherited | {
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "GATES": str(self.folder),
            "GLOO_SOCKET_IFNAME": "lo",
            "RAY_AUTH_TOKEN": secrets.token_hex(),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_GRAFANA_HOST": "DISABLED",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_OVERRIDE_RUNTIME_ENV_DEFAULT_EXCLUDES": "",  # the compiled kernels go along
            "RAY_worker_niceness": "0",
            "RAY_health_check_initial_delay_ms": "0",
            "RAY_health_check_period_ms": "500",
            **environment,
        }
        self._code = self.folder / "code"
        for name in ("bound3d_ray", "jobs"):
            shutil.copytree(ROOT / name, self._code / name)
        shutil.copy(ROOT / "tests/gates.py", self._code)
        with open(self._code / "bound3d_ray/pipelines/labelling/scene_step.py", "a") as step:
            step.write(GATED)
        (self.folder / "started").touch()
        self._upload, self._jobs_folder = ["--working-dir", "."], "jobs"
        self._temporary = None

    def install_code(self):
        """For nodes with one temporary folder, where each would replace the others' upload."""
        self._environment["PYTHONPATH"] = str(self._code)
        self._upload, self._jobs_folder = [], self._code / "jobs"

    def share_temporary_folder(self):
        """As `ray start` does by default."""
        self._temporary = self.folder / self._head_address

    def start(self, workers=0):
        ports = f"--port={self.port}", f"--dashboard-port={self._jobs.rpartition(':')[2]}"
        options = "--head", "--num-cpus=0", f"--ray-client-server-port={reserve_port()}"
        self._await(self._start(self._head_address, *ports, *options, *self._head_options))
        self.add(workers)
        return self

    def add(self, count=1):
        options = f"--address={self._head_address}:{self.port}", "--num-cpus=1"
        first = 3 + len(list(self.folder.glob("127.*")))
        # One by one, since in Ray 2.53 the nodes of one machine race for their sockets' names.
        for number in range(first, first + count):
            self._await(self._start(f"127.0.0.{number}", *options))

    def _start(self, address, *options):
        home = self.folder / address
        home.mkdir()
        (home / "ray_bootstrap_config.yaml").write_text("{}")  # or Ray asks which cloud it is on
        of_node = {"HOME": str(home), "TMPDIR": str(home), "NODE": address, "PYTHONUNBUFFERED": "1"}
        command = [sys.executable, "-c", START, f"--node-ip-address={address}", *ANY_PORTS]
        command += [*(f"--{server}-port={reserve_port()}" for server in AGENTS), *options]
        command += [f"--temp-dir={self._temporary or home}", "--object-store-memory=200000000"]
        with open(home / "printed", "w") as printed:
            self.running[address] = psutil.Popen(
                command, env=self._environment | of_node, cwd=home, stdout=printed
            )
        return address

    def _await(self, address):
        printed, process = self.folder / address / "printed", self.running[address]
        wait_for(lambda: "--block" in printed.read_text() or process.poll() is not None)
        assert process.poll() is None, printed.read_text()

    def remove(self, address):
        """As a spot machine goes: all at once, and without a word."""
        node = self.running.pop(address)
        kill(family(node))
        node.wait()

    def processes(self, title):
        found = []
        for node in self.running.values():
            for process in family(node):
                with contextlib.suppress(psutil.Error):
                    found += [process] * " ".join(process.cmdline()).startswith(title)
        return found

    def submit(self, command, *arguments):
        client = [*RAY, "job", "submit", "--address", self._jobs, *self._upload, "--"]
        self._job = subprocess.Popen(
            [*client, "python", f"{self._jobs_folder}/{command}.py", *map(str, arguments)],
            env=self._environment | {"HOME": str(self.folder)},
            cwd=self._code,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        return self._job

    def starts(self):
        """Each start of a scene so far: its name, node and process."""
        return [line.split() for line in (self.folder / "started").read_text().splitlines()]

    def take_start_counts(self):
        counts = Counter(start[0] for start in self.starts())
        (self.folder / "started").write_text("")
        return counts

    def close_gates(self, *scenes):
        for scene in scenes:
            gate(self.folder, scene).touch()

    @contextlib.contextmanager
    def held_at(self, scene):
        """Gives the node and process that wait at the scene's gate, and then opens it."""

        def arrived():
            assert self._job.poll() is None, self._job.stdout.read()
            return next((start for start in self.starts() if start[0] == scene), None)

        _, node, pid = wait_for(arrived)
        yield node, psutil.Process(int(pid))
        gate(self.folder, scene).unlink()

    def close(self):
        for address in list(self.running):
            self.remove(address)
        shutil.rmtree(self.folder, ignore_errors=True)


def ended(job):
    log = job.communicate(timeout=280)[0]
    return Ran(job.returncode, log, "")
