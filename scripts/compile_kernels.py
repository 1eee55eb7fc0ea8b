"""Fills Numba's cache on small generated scenes, so that workers do not each compile."""

import tempfile
from pathlib import Path

import numpy as np
import torch
import trimesh

from bound3d_ray.api import Pinhole, PreparedCloud, View, evaluate, label, predict, train
from bound3d_ray.models.backbones import build_backbone
from bound3d_ray.synthetic.collection import write_room
from bound3d_ray.synthetic.furniture import CLASSES
from bound3d_ray.synthetic.room import Room

print("Compiling the kernels; this takes about a minute")
floor = np.random.default_rng(0).uniform(0, [1, 1, 0], (2000, 3))
camera, colour = Pinhole(40, 40, 20, 15), np.zeros((30, 40, 3), np.uint8)
view = View(np.eye(4), colour, camera, np.full((30, 40), 1000, np.uint16), camera)
for precision in (np.float32, np.float64):
    corner = np.vstack([floor, floor[:, ::-1]], dtype=precision)
    PreparedCloud(corner, views=[view]).label([0, 2000], ["floor", "wall"])
PreparedCloud(np.random.default_rng(0).normal(corner, 0.02))  # noisy enough to be denoised

with tempfile.TemporaryDirectory() as folder:
    for number in range(3):
        write_room(folder, f"room{number}", Room(number), views=0, spacing=0.08)
    Path(folder, "clicks/room2.csv").unlink()
    here = ["cluster.executor=local", "workers.device=cpu"]
    label(f"{folder}/scans", f"{folder}/clicks", f"{folder}/out", settings=here)
    train(f"{folder}/out", f"{folder}/run", settings=[*here, "training.steps=1"])
    for kind in ("ply", "obj"):
        trimesh.creation.box([3, 3, 2.5]).export(mesh := f"{folder}/mesh.{kind}")
        predict(f"{folder}/run", mesh, f"{folder}/{kind}", settings=here)
    evaluate(f"{folder}/out", f"{folder}/truth", classes=CLASSES)

cells = torch.cartesian_prod(torch.tensor([0]), *[torch.arange(20)] * 3)
build_backbone("ptv2", 3, 2)(torch.ones(len(cells), 3), cells).sum().backward()
