"""S3DIS: a text file for each object. A room's points are theirs, in the order of their names."""

import posixpath
import re
from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np

from bound3d_ray.arrays import Floats
from bound3d_ray.formats.colours import RGB
from bound3d_ray.formats.datasets.data_set import DataSet, NamedTruth
from bound3d_ray.formats.fields import Fields
from bound3d_ray.formats.listing import Listing
from bound3d_ray.formats.parsing import parsing, read_checked
from bound3d_ray.formats.scan_record import Scan
from bound3d_ray.formats.text_rows import parse_rows
from bound3d_ray.formats.xyz import check_rows
from bound3d_ray.scene import Truth
from bound3d_ray.store.files import Entry, concurrently

Result = TypeVar("Result")

CLASSES = tuple(
    "ceiling floor wall beam column window door table chair sofa bookcase board clutter".split()
)
_COLUMNS = ("x", "y", "z", *RGB)
_STRAY = bytes(set(range(32)) - set(b"\t\r\n"))
_AS_SPACES = bytes.maketrans(_STRAY, b" " * len(_STRAY))


def find(listing: Listing) -> Iterator[Scan]:
    for folder in listing.folders(r"annotations/[a-z]+_\d+\.txt"):
        files = listing.take(listing.below(folder, r"annotations/[^/]+_\d+[^/]*\.txt"), folder)
        listing.take([listing.file(_whole_room(folder))])
        paths = {file.path for file in files}
        # A download may leave `wall_3 (1).txt` beside `wall_3.txt`.
        copies = {
            p for p in paths if (original := re.sub(r" ?\(\d+\)", "", p)) != p and original in paths
        }
        files = [file for file in files if file.path not in copies]
        yield Scan(listing.name(folder), folder, files, data_set="S3DIS", labels=tuple(files))
    for file in listing.left(".txt"):
        folder = posixpath.dirname(file.path)
        is_room = file.path == _whole_room(folder) and re.search(r"/Area_\d/\w+$", folder)
        if is_room and not listing.is_one_file:
            yield Scan(listing.name(folder), folder, listing.take([file], folder), data_set="S3DIS")


def _whole_room(folder: str) -> str:
    return f"{folder}/{posixpath.basename(folder)}.txt"


def _read_objects(scan: Scan, parse: Callable[[bytes], Result]) -> list[Result]:
    size = sum(file.size for file in scan.clouds)

    def read(file: Entry) -> Result:
        data = read_checked(file.path, lambda head: check_rows(head, size))
        if len(data.translate(None, _STRAY)) < len(data):
            data = b"".join(map(_mended, data.splitlines(keepends=True)))
        with parsing(file.path):
            return parse(data)

    return concurrently(read, scan.clouds, scan.path)


def _points(data: bytes) -> Floats:
    if (rows := parse_rows(data)).shape[1] != len(_COLUMNS):
        raise ValueError(f"rows of {rows.shape[1]} numbers, not x y z r g b")
    return rows


def _mended(line: bytes) -> bytes:
    """The release has control bytes inside numbers, and in place of spaces."""
    without = line.translate(None, _STRAY)
    return without if len(without.split()) == len(_COLUMNS) else line.translate(_AS_SPACES)


def _read_fields(scan: Scan) -> Fields:
    return dict(zip(_COLUMNS, np.concatenate(_read_objects(scan, _points)).T, strict=True))


def _read_truth(scan: Scan) -> NamedTruth:
    sizes = _read_objects(scan, lambda data: sum(map(bool, map(bytes.strip, data.splitlines()))))
    names = [posixpath.basename(file.path).split("_")[0].lower() for file in scan.labels]
    instance = np.repeat(np.arange(len(sizes)), sizes)
    segment = np.array([CLASSES.index(name if name in CLASSES else "clutter") for name in names])
    return Truth(segment[instance], instance), CLASSES


DATA_SETS = [DataSet("S3DIS", "ROOM/Annotations/CLASS_N.txt", CLASSES, _read_truth, _read_fields)]
