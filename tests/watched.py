"""Runs a command in a process of its own, and checks that its Ray stays on this machine."""

import contextlib
import ipaddress
import os
import sys
import time

import psutil

from tests.commands import Ran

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


def run_watched(arguments, folder, kill_when=lambda: False):
    (folder / "sitecustomize.py").write_text(WATCH_SOCKETS)
    kept = "RAY_TMPDIR", "RAY_worker_niceness"
    environment = {k: v for k, v in os.environ.items() if not k.startswith("RAY_") or k in kept}
    environment |= {"HOME": str(folder), "PYTHONPATH": str(folder), "HOSTS_LOG": f"{folder}/hosts"}
    command, listening = [sys.executable, "-m", "bound3d_ray", *arguments], set()
    with (
        open(folder / "printed", "w") as printed,
        psutil.Popen(command, env=environment, stdout=printed, stderr=printed) as run,
    ):
        while run.poll() is None:
            with contextlib.suppress(psutil.Error):
                processes = family(run)
                if kill_when():
                    kill(processes)
                for process in processes:
                    listening |= {
                        c.laddr.ip for c in process.net_connections() if c.status == "LISTEN"
                    }
            time.sleep(0.3)
    assert set((folder / "hosts").read_text().split()) == {"watching"}
    addresses = [ipaddress.ip_address(ip.removeprefix("::ffff:")) for ip in listening]
    assert addresses
    assert all(address.is_loopback for address in addresses), addresses
    return Ran(run.returncode, (folder / "printed").read_text(), "")


def family(process):
    """It and its descendants, or nothing if it has ended."""
    try:
        return [process, *process.children(recursive=True)]
    except psutil.NoSuchProcess:
        return []


def kill(processes):
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
