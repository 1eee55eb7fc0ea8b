"""`bound3d predict`, for `ray job submit --working-dir . -- python jobs/predict.py ARGUMENTS`."""

import sys

from bound3d_ray.cli import main

sys.argv.insert(1, "predict")
main()
