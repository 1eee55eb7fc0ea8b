"""MinkowskiEngine as the engine. docs/training.md says how to install it."""

import collections
import collections.abc
import warnings
from functools import partial

from bound3d_ray.errors import UsageError
from bound3d_ray.models.sparse.engine import Engine


def minkowski_engine() -> Engine:
    collections.Sequence = collections.abc.Sequence  # type: ignore[attr-defined]
    try:
        with warnings.catch_warnings(action="ignore"):
            import MinkowskiEngine as Mink
    except ImportError as error:
        raise UsageError(
            f"model.engine=minkowski needs MinkowskiEngine ({error}); see docs/training.md"
        ) from error
    halving = {"kernel_size": 2, "stride": 2, "dimension": 3}
    return Engine(
        convolution=partial(Mink.MinkowskiConvolution, dimension=3),
        down=partial(Mink.MinkowskiConvolution, **halving),
        up=partial(Mink.MinkowskiConvolutionTranspose, **halving),
        batch_norm=Mink.MinkowskiBatchNorm,
        relu=Mink.MinkowskiReLU(inplace=True),
        concatenate=Mink.cat,
        # It keeps distinct cells in their order.
        tensor=lambda feat, cells: (Mink.SparseTensor(feat, cells), lambda out: out),
    )
