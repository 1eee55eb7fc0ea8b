"""A cloud in one file, of whichever format its suffix names."""

import posixpath
from collections.abc import Callable

from bound3d_ray.formats import e57, las, las_units, npy, pcd, ply, xyz
from bound3d_ray.formats.fields import Fields
from bound3d_ray.store.files import Entry

# These suffixes always mean a cloud.
SURE: dict[str, Callable[[Entry], Fields]] = {
    ".ply": lambda file: ply.read_fields(file.path),
    **dict.fromkeys(las.SUFFIXES, las.read_fields),
    ".e57": e57.read_fields,
    ".pcd": pcd.read_fields,
    **dict.fromkeys(xyz.SUFFIXES, xyz.read_fields),
}
# Other files have these too, so the first bytes decide.
UNSURE = dict.fromkeys(xyz.SHARED_SUFFIXES, xyz) | {".npy": npy, ".npz": npy}


def suffix_of(path: str) -> str:
    return posixpath.splitext(path)[1].lower()


def read_fields(file: Entry) -> Fields:
    suffix = suffix_of(file.path)
    return SURE[suffix](file) if suffix in SURE else UNSURE[suffix].read_fields(file)


def looks_like_cloud(file: Entry) -> bool:
    return UNSURE[suffix_of(file.path)].looks_like_cloud(file)


def read_unit(file: Entry) -> float | None:
    """Metres to the unit of its positions, if the file names one."""
    if is_las(file.path):
        return las_units.read_unit(file)
    return xyz.read_unit(file) if is_text(file.path) else None


def is_text(path: str) -> bool:
    return suffix_of(path) in (*xyz.SUFFIXES, *xyz.SHARED_SUFFIXES)


def is_las(path: str) -> bool:
    return suffix_of(path) in las.SUFFIXES
