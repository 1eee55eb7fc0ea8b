"""What a collection's classes look like, and how far that holds in scenes that it has not seen."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bound3d_ray.arrays import Bytes, Floats, Ints
from bound3d_ray.errors import InputError
from bound3d_ray.method.collection.beliefs import Beliefs, class_totals, look_up
from bound3d_ray.method.collection.examples import Examples, balanced
from bound3d_ray.method.collection.features import FEATURES
from bound3d_ray.method.collection.forest import Forest, fit_forest, forest_votes, is_sound
from bound3d_ray.scene import UNLABELLED, class_key

MODEL_VERSION = 1  # of the features and the arrays: a stored model of another is of no use

_FOLDS, _TREES, _DRAWS = 6, 32, 6000  # trees of a fold, and draws of a tree
_DOUBT = 2.0  # clicks' worth of failure that each class's trust starts with


class SceneModel(NamedTuple):
    """The class model as one scene may ask it. `ClassModel.for_scene` numbers the classes."""

    nodes: Ints
    roots: Ints
    number: Ints  # for each class of the forest
    trust: Floats  # (3, numbers)
    scenes: int  # that its trees have seen
    accuracy: float

    def votes(self, features: Bytes) -> tuple[Beliefs, Floats]:
        """For the classes, and the share for something that nobody clicked."""
        label, value = forest_votes(self.nodes, self.roots, features, len(self.number))
        label = np.append(self.number, np.int32(UNLABELLED))[label]
        named = value * (label != UNLABELLED)
        unnamed = (value - named).sum(1)
        return Beliefs(label, named / (1.1 - unnamed[:, None])), unnamed


class ClassModel(NamedTuple):
    classes: list[str]  # sorted
    scenes: list[str]  # that it was fitted on, sorted; they take the folds in turn
    forest: Forest  # whose last class is what nobody clicked
    # (3, classes), from clicks that the trees have not seen: the share of the votes at a class's
    # clicks that it gets; the share of its votes that fall on its clicks; how familiar it is.
    trust: Floats
    accuracy: float  # the share of all votes that are right

    def for_scene(self, scene: str, clicked: Sequence[str] = ()) -> SceneModel | None:
        """The trees that have not seen `scene`, if any.

        The `clicked` classes keep their numbers, and the model's other classes follow in order.
        """
        roots, seen = self.forest.roots, len(self.scenes)
        if scene not in self.scenes:
            chosen = roots.T.ravel()[: roots.shape[1]]  # as many, so that votes mean the same
        elif seen > 1:
            chosen, seen = roots[self.scenes.index(scene) % len(roots)], seen - 1
        else:
            return None
        return self._asked(chosen, seen, clicked)

    def whole(self, clicked: Sequence[str] = ()) -> SceneModel:
        """All its trees, for a scene that none of them has seen. Numbered as by `for_scene`."""
        return self._asked(self.forest.roots.ravel(), len(self.scenes), clicked)

    def _asked(self, roots: Ints, seen: int, clicked: Sequence[str]) -> SceneModel:
        keys = dict.fromkeys(map(class_key, [*clicked, *self.classes]))
        numbers = {key: n for n, key in enumerate(keys)}
        number = np.array([*map(numbers.get, map(class_key, self.classes)), UNLABELLED], np.int32)
        trust = np.zeros((len(self.trust), len(numbers)), np.float32)
        trust[:, number[:-1]] = self.trust
        return SceneModel(self.forest.nodes, roots, number, trust, seen, self.accuracy)

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """All but the names of the classes and the scenes."""
        return {
            "version": np.array([MODEL_VERSION], np.int32),
            **self.forest._asdict(),
            "trust": self.trust,
            "accuracy": np.array([self.accuracy], np.float32),
        }

    @classmethod
    def from_arrays(
        cls, classes: Sequence[str], scenes: Sequence[str], arrays: Mapping[str, NDArray[Any]]
    ) -> "ClassModel":
        """The kernels check no bounds, so this refuses whatever would lead them astray."""
        if not np.array_equal(arrays.get("version", []), [MODEL_VERSION]):
            raise InputError("the class model is from another release")
        forest = Forest(*(np.array(arrays.get(name), order="C") for name in Forest._fields))
        shapes = {"trust": (3, len(classes)), "accuracy": (1,)}
        trust, accuracy = shares = [np.array(arrays.get(name)) for name in shapes]
        if not (
            scenes
            and 0 < len(classes) == len(set(classes))
            and is_sound(forest, FEATURES, len(classes) + 1)
            and all(map(_are_shares, shares, shapes.values()))
        ):
            raise InputError("the class model is damaged")
        return cls(list(classes), list(scenes), forest, trust, float(accuracy[0]))


def _are_shares(values: Floats, shape: tuple[int, ...]) -> bool:
    is_laid_out = values.dtype == np.float32 and values.shape == shape
    return is_laid_out and bool(((values >= 0) & (values <= 1)).all())


def fit_class_model(examples: Mapping[str, Examples], seed: int) -> ClassModel:
    """From the examples of at least one scene, by the scenes' names."""
    scenes = sorted(examples)
    sample = [examples[scene] for scene in scenes]
    classes = sorted({name for scene in sample for name in scene.classes})
    numbers = {name: number for number, name in enumerate(classes)}
    renumbered = [np.array([*map(numbers.get, s.classes), len(classes)], np.int32) for s in sample]
    label = np.concatenate([to[s.label] for to, s in zip(renumbered, sample, strict=True)])
    forest = fit_forest(
        np.concatenate([scene.features for scene in sample]),
        label,
        balanced(label, np.concatenate([scene.weight for scene in sample])),
        np.repeat(np.arange(len(sample)) % _FOLDS, [len(scene.label) for scene in sample]),
        _TREES,
        _DRAWS,
        seed,
    )
    model = ClassModel(classes, scenes, forest, np.zeros((3, len(classes)), np.float32), 0.0)
    clicks, hits, cast = np.zeros((3, len(classes)))
    for name, scene, number in zip(scenes, sample, renumbered, strict=True):
        if unseen := model.for_scene(name):
            votes, truth = unseen.votes(scene.click_features)[0], number[scene.click_label]
            right = look_up(votes, np.arange(len(truth), dtype=np.int32), truth)[0]
            clicks += np.bincount(truth, minlength=len(classes))
            hits += class_totals(truth, right, len(classes))
            cast += class_totals(*votes, len(classes))
    # One scene that shows a class may be the one that is judged, so it does not count.
    shown = sum(
        np.bincount(np.unique(to[s.click_label]), minlength=len(classes))
        for to, s in zip(renumbered, sample, strict=True)
    )
    others = np.maximum(shown - 1, 0)
    trust = hits / (clicks + _DOUBT), hits / (cast + _DOUBT), others / (others + _DOUBT)
    accuracy = np.float32(hits.sum() / (clicks.sum() + _DOUBT))
    return model._replace(trust=np.array(trust, np.float32), accuracy=float(accuracy))
