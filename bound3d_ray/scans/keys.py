"""Fingerprints of what a scene's labels follow from."""

from dataclasses import replace
from typing import NamedTuple

from bound3d_ray.formats.scan_record import Scan
from bound3d_ray.store.fingerprint import fingerprint
from bound3d_ray.store.records import SceneRecord


def scan_version(scan: Scan) -> str:
    return fingerprint(scan.identity())


class Key(NamedTuple):
    """What a scene's labels follow from."""

    fingerprint: str  # of all of it
    recipe: str  # of all but the scan, which may move, and the judge
    judged_by: str | None = None  # of the scorer and the class model

    @classmethod
    def of(cls, scan: Scan, *recipe: object) -> "Key":
        return cls(fingerprint(scan.identity(), *recipe), fingerprint(*recipe))

    def judged(self, judge: str | None) -> "Key":
        return Key(fingerprint(self.fingerprint, judge), self.recipe, judge) if judge else self

    def written_into(self, record: SceneRecord, scan: Scan) -> SceneRecord:
        version, reading = scan_version(scan), scan.settings.unusual()
        return replace(record, **self._asdict(), scan_version=version, reading=reading)
