"""The scans that a run takes up, and what its user says about the scenes of earlier runs."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from bound3d_ray.formats.name_lists import Listed
from bound3d_ray.formats.scan_record import Scan
from bound3d_ray.formats.scene_names import SceneNames
from bound3d_ray.settings import ScanSettings
from bound3d_ray.store.label_store import LabelStore
from bound3d_ray.store.set_aside import SetAside


@dataclass(frozen=True)
class Rerun:
    """What the user says about the scenes of earlier runs."""

    keep_removed: bool = False
    replace: bool = False
    # The `scans` settings that this run gives, which win over those that scenes were read with.
    given: Collection[str] = tuple(vars(ScanSettings()))


@dataclass(frozen=True)
class Selection:
    root: str
    found: Mapping[str, Scan]  # all that lie there
    chosen: dict[str, Scan]
    listed: set[str] | None  # what --scenes names, which may be stored scenes whose scan is gone
    names: SceneNames

    @classmethod
    def of(
        cls, root: str, found: Mapping[str, Scan], scenes: Listed | None, store: LabelStore
    ) -> "Selection":
        names = SceneNames(found)
        if not scenes:
            return cls(root, found, dict(found), None, names)
        stored = {*store.listing("labels"), *(scene for _, scene in SetAside(store).listing())}
        known = SceneNames(found.keys() | stored)
        listed = known.listed(scenes)
        names.notes += known.notes
        if absent := [name for name in listed if name not in found]:
            names.notes.append(f"{scenes}: {len(absent):,} scene(s) have no scan, as {absent[0]}")
        return cls(root, found, {n: found[n] for n in listed if n in found}, set(listed), names)
