"""A decimated mesh against the whole one, and the time of the mesh readers and newer exports."""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import open3d as o3d
import trimesh
from scipy.spatial import KDTree

from benchmarks.common import data_folder, print_heading, print_row
from bound3d_ray import api
from bound3d_ray.formats.name_lists import read_classes
from bound3d_ray.formats.ply import encode_cloud
from bound3d_ray.formats.scans import find_scans, read_shape
from bound3d_ray.method.metrics import confusions, score
from bound3d_ray.pipelines.export import FORMATS
from bound3d_ray.scans.stored_scene import StoredScene
from bound3d_ray.scene import Cloud
from bound3d_ray.store.label_store import LabelStore

HERE = "pictures=false", "cluster.executor=local"


def decimated(work: Path) -> None:
    """Each vertex of the whole mesh takes the label of the nearest place on the other."""
    rooms = data_folder() / "apartment"
    classes, [truth] = read_classes(f"{rooms}/classes.txt"), rooms.glob("truth/*/segment.npy")
    whole = o3d.io.read_triangle_mesh(str(next(rooms.glob("scans/*/*.ply"))))
    vertices = np.array(whole.vertices)
    print_heading("Faces", "Coverage", "Purity", "mIoU")
    for mesh in (whole, whole.simplify_quadric_decimation(len(whole.triangles) // 10)):
        (folder := work / str(len(mesh.triangles))).mkdir()
        o3d.io.write_triangle_mesh(str(scan := folder / f"{truth.parent.name}.ply"), mesh)
        [name] = api.label(scan, rooms / "clicks", folder / "out", settings=HERE).labelled
        store = LabelStore(f"{folder}/out")
        scene = StoredScene(store, store.record(name), classes, api.Settings())
        label = scene.labels.label[KDTree(scene.cloud.coord).query(vertices)[1]]
        scores = score(confusions(vertices, np.load(truth), label, len(classes)), classes, 1)
        print_row([f"{len(mesh.triangles):,}"], [scores.coverage, scores.purity, scores.miou])


def write_room(folder: Path, faces: int) -> None:
    """A floor and a wall as one grid, in every format. Those without faces have as many points."""
    side = round((faces / 2) ** 0.5) + 1
    along, across = (axis.ravel() * 8 / side for axis in np.mgrid[:side, :side])
    coord = np.column_stack([along, across.clip(max=5), (across - 5).clip(0)]).round(4)
    colour = np.where(coord[:, 2:] > 0, np.uint8([220, 220, 200]), np.uint8([120, 80, 40]))
    corner = np.arange(side * side).reshape(side, side)[:-1, :-1].reshape(-1, 1, 1)
    triangles = (corner + [[0, side, 1], [1, side, side + 1]]).reshape(-1, 3)
    (folder / "mesh.ply").write_bytes(encode_cloud(Cloud(coord, colour), faces=(triangles, {})))
    trimesh.Trimesh(coord, triangles, vertex_colors=colour, process=False).export(
        folder / "glb.glb"
    )
    _write_text(folder / "obj.obj", ("v %.4f %.4f %.4f\n", coord), ("f %d %d %d\n", triangles + 1))
    head = f"{len(triangles)}\n1\n0 0 0\n1 0 0\n0 1 0\n0 0 1\n1 0 0 0\n0 1 0 0\n0 0 1 0\n0 0 0 1\n"
    points = coord[triangles[:, 0]] + 1
    _write_text(
        folder / "ptx.ptx", (head, np.empty((1, 0))), ("%.4f %.4f %.4f 0.5 90 90 90\n", points)
    )
    splats = dict.fromkeys(("f_dc_0", "f_dc_1", "f_dc_2", "opacity"), np.ones(len(points), "f4"))
    (folder / "splats.ply").write_bytes(encode_cloud(Cloud(points.astype("f4")), splats))
    (folder / "clicks.csv").write_text("x,y,z,label\n2,2,0,floor\n4,5,1,wall\n")


def _write_text(path: Path, *parts: tuple[str, np.ndarray]) -> None:
    with path.open("w") as file:
        for line, rows in parts:
            for block in np.array_split(rows, len(rows) // 100_000 + 1):
                file.write(line * len(block) % tuple(block.ravel().tolist()))


def seconds(work: Path, faces: int) -> dict[str, float]:
    (folder := work / f"timed-{faces}").mkdir()
    write_room(folder, faces)
    found = {}

    def timed(name, step, *arguments):
        start, _ = time.perf_counter(), step(*arguments)
        found[name] = time.perf_counter() - start

    for name, scan in find_scans(str(folder)).items():
        timed(f"Reading {name}", read_shape, scan)
    api.label(folder / "mesh.ply", folder / "clicks.csv", folder / "out", settings=HERE)
    for kind in sorted(set(FORMATS) - {"masks"}):
        timed(f"Exporting {kind}", api.export, folder / "out", work / f"{kind}-{faces}", kind)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faces", nargs="*", type=int, default=[1_000_000, 10_000_000])
    sizes = parser.parse_args().faces
    with tempfile.TemporaryDirectory() as work:
        decimated(Path(work))
        times = [seconds(Path(work), faces) for faces in (100_000, *sizes)][
            1:
        ]  # the first warms up
    print_heading("Seconds", *(f"{faces:,}" for faces in sizes))
    for name in times[0] if times else ():
        print_row([name], [found[name] for found in times])


if __name__ == "__main__":
    main()
