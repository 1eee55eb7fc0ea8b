"""`bound3d tune`, for `ray job submit --working-dir . -- python jobs/tune.py ARGUMENTS`."""

import sys

from bound3d_ray.cli import main

sys.argv.insert(1, "tune")
main()
