"""Fills Numba's cache by labelling a bare corner, so that workers do not each compile."""

import numpy as np

from bound3d_ray.api import Pinhole, PreparedCloud, View

print("Compiling the kernels; this takes about a minute")
floor = np.random.default_rng(0).uniform(0, [1, 1, 0], (2000, 3)).astype(np.float32)
camera, colour = Pinhole(40, 40, 20, 15), np.zeros((30, 40, 3), np.uint8)
view = View(np.eye(4), colour, camera, np.full((30, 40), 1000, np.uint16), camera)
PreparedCloud(np.vstack([floor, floor[:, ::-1]]), views=[view]).label([0, 2000], ["floor", "wall"])
