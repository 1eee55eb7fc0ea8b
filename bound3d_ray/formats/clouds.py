"""A cloud in one file, of whichever format its suffix names."""

import posixpath
from collections.abc import Callable

from bound3d_ray.arrays import Bools
from bound3d_ray.formats import e57, las, las_units, npy, pcd, ply, ptx, xyz
from bound3d_ray.formats.colours import RGB
from bound3d_ray.formats.fields import Fields, cloud_of
from bound3d_ray.formats.meshes import gltf, obj
from bound3d_ray.formats.meshes.mesh import NO_FACES, Mesh
from bound3d_ray.formats.parsing import parsing
from bound3d_ray.store.files import Entry

# These suffixes always mean a cloud.
SURE: dict[str, Callable[[Entry], Fields]] = {
    ".ply": lambda file: ply.read_fields(file.path),
    **dict.fromkeys(las.SUFFIXES, las.read_fields),
    ".e57": e57.read_fields,
    ".pcd": pcd.read_fields,
    **dict.fromkeys(xyz.SUFFIXES, xyz.read_fields),
}
MESHES = {".glb": gltf.read_mesh, ".gltf": gltf.read_mesh, ".obj": obj.read_mesh}
# Often saved beside a cloud of the same scene, which then counts instead. By preference.
SECOND_CHOICE = (".ptx", *MESHES)
_FAINT_SPLAT = -1.0  # the logit of an opacity of 27%
# Other files have these too, so the first bytes decide.
UNSURE = dict.fromkeys(xyz.SHARED_SUFFIXES, xyz) | {".npy": npy, ".npz": npy}


def suffix_of(path: str) -> str:
    return posixpath.splitext(path)[1].lower()


def read_fields(file: Entry) -> Fields:
    if (suffix := suffix_of(file.path)) in MESHES:
        coord, colour = MESHES[suffix](file).vertices
        tints = () if colour is None else zip(RGB, colour.T, strict=True)
        return dict([*zip("xyz", coord.T, strict=True), *tints])
    if suffix == ".ptx":
        return ptx.read_fields(file)
    return SURE[suffix](file) if suffix in SURE else UNSURE[suffix].read_fields(file)


def read_shape(file: Entry) -> tuple[Mesh, Bools | None]:
    """Its points with any faces, and which are Gaussian splats too faint to be a surface."""
    if (suffix := suffix_of(file.path)) in MESHES:
        return MESHES[suffix](file), None
    fields, faces = ply.read_mesh(file.path) if suffix == ".ply" else (read_fields(file), NO_FACES)
    is_splats = "opacity" in fields and "f_dc_0" in fields
    with parsing(file.path):
        return Mesh(cloud_of(fields), faces), fields[
            "opacity"
        ] < _FAINT_SPLAT if is_splats else None


def is_cloud(path: str) -> bool:
    """Whether its suffix is one that a cloud or a mesh may have."""
    return suffix_of(path) in (*SURE, *UNSURE, *SECOND_CHOICE)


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
