"""Ends training at an error that a restart would only meet again.

Ray Train's controller imports this, so it imports little.
"""

from typing import Any

import ray.train

from bound3d_ray.cluster.ray_private import raised_by_worker
from bound3d_ray.errors import InputError, RunStoppedError


class StopAtFinalErrors(ray.train.UserCallback):
    def after_exception(self, run_context: Any, worker_exceptions: dict[int, Exception]) -> None:
        for error in map(raised_by_worker, worker_exceptions.values()):
            if isinstance(error, InputError | RunStoppedError):
                raise error
