"""glTF and GLB, through trimesh. The meshes of all nodes are joined, in the file's frame."""

import io
from typing import Any

import numpy as np

from bound3d_ray.arrays import Bytes, Ints
from bound3d_ray.errors import InputError, RunStoppedError
from bound3d_ray.formats.colours import colour_bytes
from bound3d_ray.formats.meshes.assets import Assets
from bound3d_ray.formats.meshes.mesh import GREY, Mesh, Paint, coloured
from bound3d_ray.formats.meshes.polygons import check_corners
from bound3d_ray.formats.parsing import check_points, parsing
from bound3d_ray.scene import Cloud
from bound3d_ray.store.files import Entry, read_bytes

_GAMMA = 1 / 2.2  # glTF's plain colours are linear, and its textures sRGB


def read_mesh(file: Entry) -> Mesh:
    data, assets = read_bytes(file.path), Assets(file.path)
    with parsing(file.path):
        parts = _parts(data, assets)
        check_points(sum(len(part.vertices) for part, _ in parts))
        coords, colours, faces, paints = [], [], [], []
        vertices = triangles = 0
        images: dict[int, Bytes | None] = {}
        for part, pose in parts:
            own = np.asarray(getattr(part, "faces", np.empty((0, 3))), np.int32)
            check_corners(own, len(part.vertices))
            coords.append(np.asarray(part.vertices) @ pose[:3, :3].T + pose[:3, 3])
            colours.append(_vertex_colours(part.visual))
            faces.append(own + vertices)
            if colours[-1] is None and (paint := _paint(part.visual, own, assets, images)):
                paints.append(paint._replace(faces=paint.faces + triangles))
            vertices, triangles = vertices + len(coords[-1]), triangles + len(own)
    colour = None
    if any(tints is not None for tints in colours):
        greys = (np.full(coord.shape, GREY, np.uint8) for coord in coords)
        colour = np.vstack([g if c is None else c for c, g in zip(colours, greys, strict=True)])
    return coloured(Mesh(Cloud(np.vstack(coords), colour), np.vstack(faces), paints, assets.notes))


def _parts(data: bytes, assets: Any) -> list[tuple[Any, Any]]:
    """Each mesh or cloud with its pose, once for each node that shows it."""
    import trimesh

    kind = "glb" if data.startswith(b"glTF") else "gltf"
    try:
        scene = trimesh.load_scene(io.BytesIO(data), kind, resolver=assets, process=False)
        placed = [scene.graph[node] for node in sorted(scene.graph.nodes_geometry, key=str)]
    except (InputError, RunStoppedError):
        raise
    except Exception as error:  # trimesh and Draco raise many types that share no base
        raise ValueError(f"not glTF 2, or damaged or truncated: {error!r}") from error
    parts = [(scene.geometry[name], pose) for pose, name in placed]
    parts = [p for p in parts if isinstance(p[0], trimesh.Trimesh | trimesh.PointCloud)]
    if not any(np.any(part.vertices) for part, _ in parts):
        raise ValueError("the file has no vertices, or has them in an unknown compression")
    return parts


def _vertex_colours(visual: Any) -> Bytes | None:
    if visual.kind == "vertex":
        return np.asarray(visual.vertex_colors)[:, :3]
    colour = getattr(visual, "vertex_attributes", {}).get("color")
    if colour is None or getattr(visual.material, "baseColorTexture", None):
        return None
    return colour_bytes(list(np.asarray(colour)[:, :3].T))


def _paint(
    visual: Any, faces: Ints, assets: Assets, images: dict[int, Bytes | None]
) -> Paint | None:
    material, each = getattr(visual, "material", None), np.arange(len(faces))
    if (texture := getattr(material, "baseColorTexture", None)) and visual.uv is not None:
        if id(texture) not in images:
            images[id(texture)] = assets.pixels(texture)
        if (image := images[id(texture)]) is not None:
            return Paint(image, each, np.asarray(visual.uv, np.float32)[faces])
    if (factor := getattr(material, "baseColorFactor", None)) is None:
        return None
    flat = 255 * (np.reshape(factor[:3], (1, 1, 3)) / 255) ** _GAMMA
    return Paint(np.rint(flat).astype(np.uint8), each, None)
