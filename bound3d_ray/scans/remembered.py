"""The `scans` settings that a rerun keeps: each scene's own, and for a new one its neighbours'."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cache
from typing import Any

from bound3d_ray.config.loading import stored_config
from bound3d_ray.formats.scans import Scan
from bound3d_ray.settings import METRES, ScanSettings
from bound3d_ray.store.files import list_files
from bound3d_ray.store.label_store import LabelStore
from bound3d_ray.store.records import SceneRecord


def last_reading(out: str) -> ScanSettings:
    """That of most scenes in the last run on these results."""
    store = LabelStore(out)
    return stored_config(store).scans if list_files(f"{store.root}/config.yaml") else ScanSettings()


def reading_of(record: SceneRecord, last: ScanSettings) -> ScanSettings:
    if record.reading is not None:
        return ScanSettings(**record.reading)
    # Before 0.4, a record knew its unit and up axis, but not whether a setting gave them.
    named: dict[float, Any] = {metres: name for name, metres in METRES.items()}
    axes: dict[str, Any] = {
        "units": named.get(record.unit) if last.units or record.unit != 1 else None,
        "up": record.up if last.up or record.up != "z" else None,
    }
    return replace(last, **axes)


def remember(
    scans: Mapping[str, Scan], earlier: Mapping[str, ScanSettings], given: Collection[str]
) -> dict[str, Scan]:
    """The scans' settings are this run's, of which those that were `given` stay."""
    usual = commonest(earlier.values())

    @cache
    def joined(before: ScanSettings, now: ScanSettings) -> ScanSettings:
        return replace(before, **{name: getattr(now, name) for name in given})

    kept = {name: joined(earlier.get(name, usual), scan.settings) for name, scan in scans.items()}
    return {
        name: scan if scan.settings == kept[name] else replace(scan, settings=kept[name])
        for name, scan in scans.items()
    }


def commonest(readings: Collection[ScanSettings]) -> ScanSettings:
    return Counter(readings).most_common(1)[0][0] if readings else ScanSettings()
