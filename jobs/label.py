"""`bound3d label`, for `ray job submit --working-dir . -- python jobs/label.py ARGUMENTS`."""

import sys

from bound3d_ray.cli import main

sys.argv.insert(1, "label")
main()
