"""Each node's best class, and whether it becomes a label."""

from typing import NamedTuple

from bound3d_ray.arrays import Bools, Floats, Ints, library


class Guesses(NamedTuple):
    """Arrays or tensors, with one entry for each node."""

    label: Ints  # trusted or not
    confidence: Floats  # that the class is right
    standing: Floats  # what the thresholds are applied to; never more than the confidence

    def reported(self, kept: Bools) -> Floats:
        """So a point reaches the threshold of its region if, and only if, it has a label."""
        return library(kept).where(kept, self.confidence, self.standing)
