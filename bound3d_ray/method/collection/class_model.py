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
SAMPLE_SCENES = 32  # to fit on; more add time and little else

_FOLDS, _TREES, _DRAWS = 6, 32, 6000  # trees of a fold, and draws of a tree
_DOUBT = 2.0  # clicks' worth of failure that each class's trust starts with


class SceneModel(NamedTuple):
    """The class model as one scene may ask it. `ClassModel.for_scene` numbers the classes."""

    nodes: Ints
    roots: Ints
    number: Ints  # for each class of the forest
    recall: Floats  # for each number
    precision: Floats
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
    # The trust, measured at clicks that the trees have not seen:
    recall: Floats  # the share of the votes at a class's clicks that it gets
    precision: Floats  # the share of a class's votes that fall on its clicks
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
        keys = dict.fromkeys(map(class_key, [*clicked, *self.classes]))
        numbers = {key: n for n, key in enumerate(keys)}
        number = np.array([*map(numbers.get, map(class_key, self.classes)), UNLABELLED], np.int32)
        recall, precision = np.zeros((2, len(numbers)), np.float32)
        recall[number[:-1]], precision[number[:-1]] = self.recall, self.precision
        return SceneModel(self.forest.nodes, chosen, number, recall, precision, seen, self.accuracy)

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """All but the names of the classes and the scenes."""
        return {
            "version": np.array([MODEL_VERSION], np.int32),
            **self.forest._asdict(),
            "recall": self.recall,
            "precision": self.precision,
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
        shapes = {"recall": (len(classes),), "precision": (len(classes),), "accuracy": (1,)}
        recall, precision, accuracy = trust = [np.array(arrays.get(name)) for name in shapes]
        if not (
            scenes
            and 0 < len(classes) == len(set(classes))
            and is_sound(forest, FEATURES, len(classes) + 1)
            and all(map(_are_shares, trust, shapes.values()))
        ):
            raise InputError("the class model is damaged")
        return cls(list(classes), list(scenes), forest, recall, precision, float(accuracy[0]))


def _are_shares(values: Floats, shape: tuple[int]) -> bool:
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
    untried = np.zeros(len(classes), np.float32)
    model = ClassModel(classes, scenes, forest, untried, untried, 0.0)
    clicks, hits, cast = np.zeros((3, len(classes)))
    for name, scene, number in zip(scenes, sample, renumbered, strict=True):
        if unseen := model.for_scene(name):
            votes, truth = unseen.votes(scene.click_features)[0], number[scene.click_label]
            right = look_up(votes, np.arange(len(truth), dtype=np.int32), truth)[0]
            clicks += np.bincount(truth, minlength=len(classes))
            hits += class_totals(truth, right, len(classes))
            cast += class_totals(*votes, len(classes))
    return model._replace(
        recall=(hits / (clicks + _DOUBT)).astype(np.float32),
        precision=(hits / (cast + _DOUBT)).astype(np.float32),
        accuracy=float(np.float32(hits.sum() / (clicks.sum() + _DOUBT))),
    )
