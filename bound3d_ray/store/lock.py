"""A lock for a short edit of files that other processes may be editing too."""

import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from bound3d_ray.store import files

_ABANDONED = 20.0  # seconds after which a lock in a bucket is taken to be a dead process's
_PAUSE = 0.05


@contextmanager
def locked(path: str) -> Iterator[None]:
    if not files.is_remote(path):
        with files.naming_failures(path):
            Path(path).parent.mkdir(parents=True, exist_ok=True)
            held = FileLock(path).acquire()
        with held:
            yield
        return
    holder, since = None, time.monotonic()
    while not files.create(path, uuid.uuid4().hex.encode()):
        if (now := files.list_files(path).get("")) != holder:
            holder, since = now, time.monotonic()
        elif time.monotonic() - since > _ABANDONED:
            files.remove(path)
        time.sleep(_PAUSE)
    try:
        yield
    finally:
        files.remove(path)
