"""A name that cluster/tasks.py has yet to take from its new place."""

from bound3d_ray.labelling.view_steps import ViewBatch

Capture = ViewBatch
