"""A worker's batches, read ahead from the store through a cache of bounded size."""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from itertools import islice
from threading import Lock

import numpy as np
from cachetools import LRUCache, cached

from bound3d_ray.arrays import Ints
from bound3d_ray.training.augment import Batch, make_batch
from bound3d_ray.training.inputs import Sample
from bound3d_ray.training.progress import Training
from bound3d_ray.training.sample_table import read_sample


def batches(training: Training, paths: Sequence[str], rank: int, steps: range) -> Iterator[Batch]:
    """A batch depends on the seed, the worker and the step alone, so a resumed run repeats it."""
    settings, workers = training.settings, training.workers
    cache = LRUCache[object, Sample](workers.cache_megabytes << 20, getsizeof=_bytes)
    read = cached(cache, lock=Lock())(partial(read_sample, classes=training.with_none()))

    @lru_cache(2)
    def shuffled(epoch: int) -> Ints:
        return np.random.default_rng([settings.seed, rank, 0, epoch]).permutation(len(paths))

    def batch(step: int) -> Batch:
        size = settings.training.batch
        draws = (divmod(draw, len(paths)) for draw in range(step * size, (step + 1) * size))
        samples = [read(paths[shuffled(epoch)[place]]) for epoch, place in draws]
        return make_batch(samples, settings, np.random.default_rng([settings.seed, rank, 1, step]))

    with ThreadPoolExecutor(workers.prefetch) as pool:
        submitted = (pool.submit(batch, step) for step in steps)
        ahead = deque(islice(submitted, workers.prefetch))
        while ahead:
            ready = ahead.popleft().result()
            ahead.extend(islice(submitted, 1))
            yield ready


def _bytes(sample: Sample) -> int:
    *columns, regions = sample.surface
    return sum(column.nbytes for column in (*columns, *(regions or ()), *sample[1:]))
