"""Finds the scenes below a path, and reads their clouds."""

from collections import Counter

from bound3d_ray.arrays import Bools
from bound3d_ray.errors import InputError, UsageError
from bound3d_ray.formats import clouds
from bound3d_ray.formats.column_guess import GuessedFields
from bound3d_ray.formats.fields import Fields, cloud_of
from bound3d_ray.formats.layouts import DATA_SETS, list_scans, looked_for, recognise
from bound3d_ray.formats.listing import Listing
from bound3d_ray.formats.meshes.mesh import NO_FACES, Mesh
from bound3d_ray.formats.name_lists import Listed
from bound3d_ray.formats.parsing import parsing
from bound3d_ray.formats.scan_record import Scan
from bound3d_ray.formats.scene_names import SceneNames, composed
from bound3d_ray.scene import Axes, Cloud
from bound3d_ray.settings import METRES, ScanSettings
from bound3d_ray.store.files import ReadMany, absolute, concurrently

__all__ = ["Scan", "SceneNames", "choose_scans", "find_scans"]

_DEFAULTS = ScanSettings()


def find_scans(
    root: str, settings: ScanSettings = _DEFAULTS, read_many: ReadMany = concurrently
) -> dict[str, Scan]:
    return scans_in(list_scans(root, read_many), settings, read_many)


def scans_in(
    listing: Listing, settings: ScanSettings, read_many: ReadMany = concurrently
) -> dict[str, Scan]:
    scans: dict[str, Scan] = {}
    for scan in recognise(listing, settings, read_many):
        if (other := scans.setdefault(composed(scan.name), scan)) is not scan:
            raise UsageError(f"two scans are named {scan.name!r}: {other.path} and {scan.path}")
    if scans:
        return dict(sorted((scan.name, scan) for scan in scans.values()))
    if not (others := other_files(listing)):
        raise UsageError(f"{listing.root}: no such file or folder, or it is empty")
    raise UsageError(f"{listing.root}: found no scan among {others}. Looked for:{looked_for()}")


def other_files(listing: Listing) -> str:
    """Counts by suffix the files that are part of no scene."""
    counts = Counter(clouds.suffix_of(file.path) or "other" for file in listing.left())
    return ", ".join(f"{count:,} {suffix} file(s)" for suffix, count in counts.most_common(6))


def choose_scans(
    root: str,
    scenes: Listed | None,
    settings: ScanSettings = _DEFAULTS,
    read_many: ReadMany = concurrently,
) -> tuple[dict[str, Scan], SceneNames]:
    """The scans that the file `scenes` lists, or else all; and the names of all."""
    return choose_among(find_scans(absolute(root), settings, read_many), scenes)


def choose_among(
    scans: dict[str, Scan], scenes: Listed | None
) -> tuple[dict[str, Scan], SceneNames]:
    names = SceneNames(scans)
    chosen = names.listed(scenes) if scenes else scans
    return {name: scans[name] for name in chosen}, names


def scan_at(path: str, settings: ScanSettings) -> Scan:
    """The scan that a scene's record names."""
    for scan in recognise(list_scans(path), settings):
        if scan.path == path:
            return scan
    raise InputError(f"{path}: the scan is no longer there")


def read_fields(scan: Scan) -> Fields:
    reader = DATA_SETS[scan.data_set].read_fields if scan.data_set else None
    return reader(scan) if reader else clouds.read_fields(scan.cloud())


def read_scan(scan: Scan) -> Cloud:
    """The cloud as its file has it. `scan_axes` says how to make metres with z up of it."""
    fields = read_fields(scan)
    with parsing(scan.clouds[0].path):
        return cloud_of(fields)


def read_shape(scan: Scan) -> tuple[Mesh, Bools | None]:
    """As `read_scan`, with any faces, and the rows to pass over."""
    if scan.data_set and DATA_SETS[scan.data_set].read_fields:
        return Mesh(read_scan(scan), NO_FACES), None
    return clouds.read_shape(scan.cloud())


def guessed_columns(scan: Scan) -> list[str] | None:
    """What its columns of numbers were taken for, if the file does not name them all."""
    if not scan.clouds or scan.data_set:
        return None
    path = scan.cloud().path
    is_table = clouds.is_text(path) or clouds.suffix_of(path) in clouds.UNSURE
    fields = read_fields(scan) if is_table else None
    return list(fields) if isinstance(fields, GuessedFields) else None


def scan_axes(scan: Scan, of_frames: Axes | None) -> Axes:
    """The settings win over what the files say, and the files over metres with z up."""
    unit, up = of_frames or Axes(up=DATA_SETS[scan.data_set].up if scan.data_set else "z")
    if scan.clouds and clouds.suffix_of(scan.clouds[0].path) in (".glb", ".gltf"):
        up = "y"
    if scan.settings.units:
        unit = METRES[scan.settings.units]
    elif scan.clouds and not scan.data_set:
        unit = clouds.read_unit(scan.cloud()) or unit
    return Axes(unit, scan.settings.up or up)
