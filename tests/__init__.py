import os

os.environ.setdefault("TRITON_INTERPRET", "1")  # before anything imports Triton
os.environ.setdefault("OMP_NUM_THREADS", "1")  # test files run side by side, one to a core
