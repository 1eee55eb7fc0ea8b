import os

os.environ.setdefault("TRITON_INTERPRET", "1")  # before anything imports Triton

# Test files run side by side, one to a core, each process with its own Ray.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("RAY_worker_niceness", "0")  # noqa: SIM112
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # a spinning thread starves the other tests
