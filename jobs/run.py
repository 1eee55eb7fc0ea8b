"""`bound3d run`, for `ray job submit --working-dir . -- python jobs/run.py ARGUMENTS`."""

import sys

from bound3d_ray.cli import main

sys.argv.insert(1, "run")
main()
