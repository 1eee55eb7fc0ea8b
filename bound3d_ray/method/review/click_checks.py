"""Clicks that look wrong: the surface beneath them is typical of another class, not of theirs.

Most clicks are right, so the collection itself shows what a wrong one looks like: the same click
with any other class. A logistic regression learns to tell the two apart.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from bound3d_ray.arrays import Bools, Bytes, Floats, Ints
from bound3d_ray.method.boundaries.find import Boundaries
from bound3d_ray.method.collection.features import FEATURES, PatchDescription
from bound3d_ray.method.collection.hierarchy import SMALL, SURFACE
from bound3d_ray.method.geometry.nodes import Nodes

TRAITS = FEATURES + 1
_LEAST_CLICKS = 20  # in a collection; fewer show no typical look
_EXAMPLES, _LEAST_EXAMPLES = 2000, 10  # in all, and of one class
_SWAPS = 16  # other classes that each example is tried with
_FALSE_ALARMS = 0.015  # the share of right clicks that may be flagged
_USUALLY_WRONG = 0.02
_BLOCK = 1000
_BANDWIDTH = 0.35  # of a trait's spread


def click_traits(
    nodes: Nodes, boundaries: Boundaries, patches: PatchDescription, points: Ints
) -> Bytes:
    """(K, TRAITS), for rows of the scan: each one's patch, and its own height above the floor."""
    node = nodes.node_of_point[points]
    patch = boundaries.patch_of[node]
    height = patches.height[patch] + nodes.coord[node, 2] - boundaries.centre[patch, 2]
    return np.column_stack([patches.features[patch], (64 * height).clip(0, 255).astype(np.uint8)])


def points_at_stake(
    nodes: Nodes, boundaries: Boundaries, patches: PatchDescription, points: Ints
) -> Ints:
    """The points of each click's surface, or of the region around it if that has more."""
    patch = nodes.at_points(boundaries.patch_of, -1)
    regions = patches.hierarchy.group_of[[SURFACE, SMALL]]
    sizes = np.bincount(regions[:, patch[patch >= 0]].ravel())
    return sizes[regions[:, patch[points]]].max(0)


def likelier_classes(traits: Bytes, names: Sequence[str], first: int = 0) -> dict[int, str]:
    """Of the clicks from `first` on, the doubtful ones with the class that each resembles.

    Each click is judged by all the others, so a larger collection judges better.
    """
    classes, label = np.unique(names, return_inverse=True)
    if len(classes) < 2 or len(names) < _LEAST_CLICKS:
        return {}
    gallery = _Gallery(traits, label)
    weights, threshold = _fit_to_swaps(gallery)
    flagged = dict[int, str]()
    for block in np.array_split(np.arange(first, len(names)), len(names) // _BLOCK + 1):
        odds = gallery.evidence(block) @ weights
        given, likeliest = odds[np.arange(len(block)), label[block]], odds.argmin(1)
        doubtful = (given > threshold) & (likeliest != label[block])
        flagged |= zip(block[doubtful].tolist(), classes[likeliest[doubtful]].tolist(), strict=True)
    return flagged


class _Gallery:
    """A bounded number of each class's clicks, to compare any click with."""

    def __init__(self, traits: Bytes, label: Ints) -> None:
        self.label, self._traits, self._counts = label, traits, np.bincount(label)
        each = np.minimum(self._counts, max(_EXAMPLES // len(self._counts), _LEAST_EXAMPLES))
        by_class = np.split(np.argsort(label, kind="stable"), np.cumsum(self._counts)[:-1])
        picks = (
            rows[np.arange(n) * len(rows) // n] for rows, n in zip(by_class, each, strict=True)
        )
        self.examples = np.concatenate(list(picks))
        self._starts, self.stands_for = np.cumsum(each) - each, self._counts / each
        # A trait weighs by how much of its variance lies between the classes.
        known = traits[self.examples].astype(np.float64)
        self._centre, spread = known.mean(0), known.std(0) + 1
        means = np.add.reduceat((known - self._centre) / spread, self._starts) / each[:, None]
        telling = each @ means**2 + 1e-9
        self._scale = np.sqrt(telling / telling.sum()) / spread
        self._known = (known - self._centre) * self._scale
        # (traits, values, classes): how many examples lie about each value.
        values = np.arange(256)[:, None]
        kernels = (
            np.exp(-(((values - trait) / width) ** 2) / 2)
            for trait, width in zip(known.T, _BANDWIDTH * spread, strict=True)
        )
        self._each = each
        self._about = [np.add.reduceat(near, self._starts, 1) for near in kernels]

    def evidence(self, clicks: Ints) -> Floats:
        """(clicks, classes, terms): what the others say about each click having each class."""
        asked = (self._traits[clicks] - self._centre) * self._scale
        apart = (asked**2).sum(1)[:, None] + (self._known**2).sum(1) - 2 * asked @ self._known.T
        apart = np.where(clicks[:, None] == self.examples, 8, apart.clip(0, 8))
        nearest = np.log(np.minimum.reduceat(apart, self._starts, 1) + 0.01)
        is_own = self.label[clicks, None] == np.arange(len(self._counts))
        others = (self._counts - is_own).clip(0.5)
        terms = [nearest, _best_rival(-nearest), np.log(others), np.log(others.clip(max=10))]
        for width in (0.3, 1.0):
            support = np.add.reduceat((1 + apart / width) ** -6, self._starts, 1) * self.stands_for
            for score in (support, support / others * others.mean()):
                share = score / (score.sum(1, keepdims=True) + 0.02)
                terms += [np.log(share + 0.003), _best_rival(share)]
        usual = self._trait_by_trait(clicks, is_own & np.isin(clicks, self.examples)[:, None])
        share = softmax(10 * usual, 1)
        terms += [usual, _best_rival(usual), np.log(share + 0.003)]
        return np.stack([*terms, np.ones_like(nearest)], 2)

    def _trait_by_trait(self, clicks: Ints, is_own: Bools) -> Floats:
        """Naive Bayes, which can judge a click that resembles no other as a whole."""
        total = np.zeros(is_own.shape)
        for about, values in zip(self._about, self._traits[clicks].T, strict=True):
            near = about[values] - is_own
            overall = near.sum(1, keepdims=True) / len(self.examples) + 1e-3
            total += np.log((near + overall) / (self._each - is_own + 1) / overall)
        return total / len(self._about)


def _best_rival(score: Floats) -> Floats:
    second, best = np.sort(score, 1)[:, -2:].T[:, :, None]
    return np.where(score == best, second, best)


def _fit_to_swaps(gallery: _Gallery) -> tuple[Floats, float]:
    """Weights that give the log odds of a swap against a right click, and those to flag from."""
    evidence, label = gallery.evidence(gallery.examples), gallery.label[gallery.examples]
    count, classes, terms = evidence.shape
    order = np.random.default_rng(0).random((count, classes - 1)).argsort(1)[:, :_SWAPS]
    tried = np.column_stack([label, (label[:, None] + 1 + order) % classes])
    inputs = np.take_along_axis(evidence, tried[:, :, None], 1).reshape(-1, terms)
    is_swap = (tried != label[:, None]).ravel()
    weight = np.repeat(gallery.stands_for[label], tried.shape[1])
    weight *= np.where(is_swap, 1 / order.shape[1], 1) / gallery.stands_for[label].mean()
    ridge, weights = np.diag(inputs.var(0) + 1e-3), np.zeros(terms)
    for _ in range(12):  # Newton's method
        odds = np.exp((inputs @ weights).clip(-30, 30))
        chance = odds / (1 + odds)
        believed = weight * np.where(is_swap, 1, 1 / (1 + _USUALLY_WRONG * odds))
        curvature = (inputs.T * (believed * chance * (1 - chance))) @ inputs + ridge
        slope = inputs.T @ (believed * (chance - is_swap)) + ridge @ weights
        weights -= np.linalg.solve(curvature, slope)
    # Where swaps have these odds, right clicks are that many times rarer.
    log_odds = inputs[is_swap] @ weights
    falling = np.argsort(-log_odds)
    alarms = np.cumsum((weight[is_swap] * np.exp(-log_odds.clip(-30)))[falling]) / count
    return weights, float(log_odds[falling][alarms <= _FALSE_ALARMS].min(initial=np.inf).clip(1))
