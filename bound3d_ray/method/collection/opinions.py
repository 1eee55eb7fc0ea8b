"""One source's beliefs about the patches, as the scorer's inputs."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from bound3d_ray.arrays import Floats, Ints
from bound3d_ray.method.collection.beliefs import Beliefs, group_beliefs, look_up
from bound3d_ray.method.collection.hierarchy import MEDIUM, NEIGHBOURS, SURFACE, Hierarchy

_WITH_RIVAL = (SURFACE, MEDIUM, NEIGHBOURS)
_FURTHER_STEPS = 3  # from a patch's neighbours to its vicinity


class Opinion:
    def __init__(self, beliefs: Beliefs, hierarchy: Hierarchy, classes: int) -> None:
        self.beliefs, self._hierarchy, self._classes = beliefs, hierarchy, classes

    def spread(self, to_vicinity: bool) -> Beliefs:
        """Does now what is otherwise done on demand, where other threads would wait for it."""
        return self._of_vicinity if to_vicinity else self._of_groups

    def at(self, patch: Ints, label: Ints) -> Iterator[Floats]:
        """For the class and for its best rival. Roots tell small shares apart."""
        return map(np.sqrt, look_up(self.beliefs, patch, label))

    def at_all_levels(self, patch: Ints, label: Ints) -> Iterator[Floats]:
        yield from self.at(patch, label)
        for level, group in enumerate(self._hierarchy.group_of):
            found = look_up(self._of_groups, group[patch], label)
            yield from map(np.sqrt, found if level in _WITH_RIVAL else found[:1])

    def in_vicinity(self, patch: Ints, label: Ints) -> Iterator[Floats]:
        return map(np.sqrt, look_up(self._of_vicinity, patch, label))

    def around(self, level: int | None) -> Beliefs:
        """For each patch, those of its group at a level of the hierarchy, or of its vicinity."""
        if level is None:
            return self._of_vicinity
        group = self._hierarchy.group_of[level]
        return Beliefs(self._of_groups.label[group], self._of_groups.value[group])

    @cached_property
    def _of_groups(self) -> Beliefs:
        return group_beliefs(self.beliefs, self._hierarchy.groups, self._classes)

    @cached_property
    def _of_vicinity(self) -> Beliefs:
        first = self._hierarchy.group_of[NEIGHBOURS, 0]
        beliefs = Beliefs(self._of_groups.label[first:], self._of_groups.value[first:])
        for _ in range(_FURTHER_STEPS):
            beliefs = group_beliefs(beliefs, self._hierarchy.neighbours(), self._classes)
        return beliefs
