"""Which scenes `--validation` keeps out of a training."""

import re
from collections.abc import Collection, Mapping

from bound3d_ray.errors import UsageError
from bound3d_ray.formats.name_lists import Listed
from bound3d_ray.formats.scans import SceneNames
from bound3d_ray.store.fingerprint import fingerprint
from bound3d_ray.store.records import SceneRecord

Validation = float | Listed | None  # a share, perhaps written as text, or scenes


def validation_share(validation: Validation) -> float | None:
    if isinstance(validation, str) and re.fullmatch(
        r"-?\d*[.,]?\d+ ?%?", text := validation.strip()
    ):
        validation = float(text.rstrip("% ").replace(",", ".")) / 100 ** text.endswith("%")
    if not isinstance(validation, float | int):
        return None
    if not 0 < validation < 1:
        raise UsageError("--validation: a share lies between 0 and 1, as in 0.2 or 20%")
    return validation


def listed_for_validation(validation: Validation, labelled: Collection[str]) -> list[str]:
    if validation is None or validation_share(validation):
        return []
    assert not isinstance(validation, float | int)
    return SceneNames(labelled).listed(validation)


def drawn_for_validation(share: float, records: Mapping[str, SceneRecord]) -> list[str]:
    """Among the clicked scenes, and whatever the seed, so that two runs can be compared."""
    clicked = sorted((name for name, record in records.items() if record.clicks), key=fingerprint)
    if len(clicked) < 2:
        raise UsageError("--validation: a share needs at least two scenes with clicks")
    return sorted(clicked[: min(max(round(share * len(clicked)), 1), len(clicked) - 1)])
