"""`bound3d train`, for `ray job submit --working-dir . -- python jobs/train.py ARGUMENTS`."""

import sys

from bound3d_ray.cli import main

sys.argv.insert(1, "train")
main()
