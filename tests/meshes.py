"""A room of a few large faces, as a CAD program would export it."""

import numpy as np
import trimesh

BOXES = {  # centres and sizes, in metres with z up
    "cabinet": ((0.6, 2.0, 0.9), (0.6, 1.2, 1.8)),
    "bed": ((3.4, 1.5, 0.25), (2.0, 1.4, 0.5)),
}
COLOURS = {"floor": (120, 80, 40), "wall": (230, 230, 220), "ceiling": (255, 255, 255)}
COLOURS |= {"cabinet": (40, 60, 160), "bed": (170, 30, 30)}
CLICKS = [
    *[
        ("floor", 2.0, 3.2, 0),
        ("ceiling", 2.5, 2, 2.6),
        ("cabinet", 0.9, 2, 1),
        ("bed", 3.4, 1.5, 0.5),
    ],
    *[("wall", 2.5, 0, 1.5), ("wall", 2.5, 4, 1.5), ("wall", 0, 0.6, 1.5), ("wall", 5, 2, 1.5)],
]


def cad_room():
    """By class."""
    shell = trimesh.creation.box(bounds=[[0, 0, 0], [5, 4, 2.6]])
    upward = shell.face_normals[:, 2].round()
    faces = {"floor": upward < 0, "ceiling": upward > 0, "wall": upward == 0}
    parts = {name: shell.submesh([np.flatnonzero(own)])[0] for name, own in faces.items()}
    for name, (centre, size) in BOXES.items():
        parts[name] = trimesh.creation.box(size).apply_translation(centre)
    return parts


def write_obj(path):
    """Returns the class of each face."""
    lines, materials, classes, before = [f"mtllib {path.stem}.mtl"], [], [], 1
    for name, part in cad_room().items():
        lines += [f"v {x} {y} {z}" for x, y, z in part.vertices] + [f"usemtl {name}"]
        lines += [f"f {a} {b} {c}" for a, b, c in part.faces + before]
        materials.append(f"newmtl {name}\nKd " + " ".join(str(c / 255) for c in COLOURS[name]))
        classes, before = classes + [name] * len(part.faces), before + len(part.vertices)
    path.write_text("\n".join(lines))
    path.with_suffix(".mtl").write_text("\n".join(materials))
    return np.array(classes)


def write_clicks(path, pose=None):
    pose = np.eye(4) if pose is None else pose
    rows = [",".join([*map(str, (pose @ [*place, 1])[:3]), name]) for name, *place in CLICKS]
    path.write_text("\n".join(["x,y,z,label", *rows]))
