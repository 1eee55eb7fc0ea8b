"""Uploaded with a job's code: it logs each start of a scene, and holds or breaks chosen ones."""

import os
import resource
import signal
import time
from pathlib import Path


def gate(folder, scene):
    return folder / f"{scene}.closed".replace("/", "-")


def gated(solve):
    def solve_at_gate(scene, prepared, run, *more, **options):
        name, folder = scene.record.scene, Path(os.environ["GATES"])
        start = name if run.class_model else f"sample:{name}"
        with open(folder / "started", "a") as log:
            print(start, os.environ["NODE"], os.getpid(), file=log)
        while gate(folder, start).exists():
            time.sleep(0.02)
        if name == "crashing":
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            os.abort()
        if name == "greedy":
            os.kill(os.getpid(), signal.SIGKILL)  # as the kernel does when memory runs out
        return solve(scene, prepared, run, *more, **options)

    return solve_at_gate
