"""Which scenes the class model is fitted on, and whether the stored one still stands for them.

The sample is a fair draw from the collection, so the share of its clicks that have changed tells
that of all clicks, at a cost that does not grow with the collection.
"""

import hashlib
from collections.abc import Collection, Iterable, Mapping
from heapq import nsmallest

from bound3d_ray.clicks.kinds import GivenClicks
from bound3d_ray.pipelines.labelling.plan import LabelPlanner
from bound3d_ray.scans.keys import scan_version
from bound3d_ray.store.class_model_file import Sampled, StoredClassModel
from bound3d_ray.store.fingerprint import fingerprint

_MOST_HASHES = 256  # of a scene's clicks
_DRAWN_CLICKS = 20  # what a budget counts as, since it is drawn later
_NEW_SHARE, _GONE_SHARE = 0.25, 0.5  # a model that has seen more than is left is still of use
_FEW_CLICKS = 3  # are never a good part


def choose_sample(classes: Mapping[str, Collection[str]], size: int, seed: int) -> list[str]:
    """The first scenes of a seeded order, which others that come or go leave as it is.

    Up to half as many again are added for classes that those lack.
    """
    ranked = sorted(classes, key=lambda scene: _hash(seed, scene))
    sample = ranked[:size]
    seen = set[str]().union(*(classes[scene] for scene in sample))
    for scene in ranked[size:]:
        if len(sample) < size + size // 2 and not seen.issuperset(classes[scene]):
            sample.append(scene)
            seen.update(classes[scene])
    return sorted(sample)


def describe_sample(
    planner: LabelPlanner, sample: list[str], before: Mapping[str, Sampled]
) -> dict[str, Sampled]:
    """It reads no click file that is known to be as it was `before`."""
    scans, records = planner.update.scans, planner.update.whole_records()

    def is_as_before(name: str) -> bool:
        if name not in before or name not in scans:
            return name in before
        return before[name].version in (_version(planner, name), failed_version(planner, name))

    def describe(name: str) -> Sampled:
        if name not in planner.surveys:
            version = fingerprint(records[name].recipe, records[name].reading)
            return Sampled(version, _hashes(name, range(min(records[name].clicks, _MOST_HASHES))))
        clicks, version = planner.surveys[name].clicks(), _version(planner, name)
        if isinstance(clicks, GivenClicks):
            reading = scans[name].settings.unusual()
            return Sampled(version, _hashes((name, reading), (c[1:] for c in clicks.clicks)))
        return Sampled(version, _hashes((name, version), range(_DRAWN_CLICKS)))

    kept = {name: before[name] for name in sample if is_as_before(name)}
    planner.survey(name for name in sample if name in scans and name not in kept)
    present = (name for name in sample if name in kept or name not in planner.update.failed)
    return {name: kept.get(name) or describe(name) for name in present}


def reason_to_fit(
    stored: StoredClassModel, settings_key: str, clicked: set[str], sample: Mapping[str, Sampled]
) -> str | None:
    if stored.settings_key != settings_key:
        return "the settings have changed"
    if clicked - set(stored.clicked) or set(stored.model.classes) - clicked:
        return "the classes have changed"
    then, now = (
        {click for scene in scenes.values() for click in scene.clicks}
        for scenes in (stored.sample, sample)
    )
    if len(now - then) > max(_NEW_SHARE * len(now), _FEW_CLICKS):
        return f"{len(now - then) / len(now):.0%} of the clicks are new to it"
    if len(then - now) > max(_GONE_SHARE * len(then), _FEW_CLICKS):
        return f"{len(then - now) / len(then):.0%} of its clicks are gone"
    return None


def failed_version(planner: LabelPlanner, name: str) -> str:
    """A scene that failed counts as new once its scan changes, too."""
    return fingerprint(_version(planner, name), scan_version(planner.update.scans[name]))


def _version(planner: LabelPlanner, name: str) -> str:
    clicks = planner.surveys.get(name)
    recipe = clicks.key.recipe if clicks else planner.update.whole_records()[name].recipe
    return fingerprint(recipe, planner.update.scans[name].settings.unusual())


def _hashes(scene: object, clicks: Iterable[object]) -> list[int]:
    return nsmallest(_MOST_HASHES, {_hash(scene, click) for click in clicks})


def _hash(*parts: object) -> int:
    return int.from_bytes(hashlib.blake2b(ascii(parts).encode(), digest_size=6).digest())
