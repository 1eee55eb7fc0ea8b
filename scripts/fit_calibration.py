"""Prints the weights for training/calibration.py: `python -m scripts.fit_calibration [FOLDER]`.

They are fitted on the models of benchmarks/unseen_rooms.py, in the rooms that each has not seen.
"""

import sys
from pathlib import Path

import numpy as np

from benchmarks.rooms import rooms_of
from benchmarks.unseen_rooms import SETS, measure_all
from bound3d_ray.method.prepared import PreparedScene
from bound3d_ray.segmenter import Segmenter
from scripts.scorer_fitting.networks import fit_logistic

POINTS = 5000  # of each room

if __name__ == "__main__":
    random, terms, right = np.random.default_rng(0), [], []
    for name, folds in measure_all(Path(sys.argv[1] if sys.argv[1:] else "build/unseen")).items():
        rooms = {room.name: room for part in SETS[name] for room in rooms_of(part)}
        for fold, _ in folds:
            model = Segmenter.load(fold.out / "train")
            for room in map(rooms.get, fold.unseen):
                best, _, of_nodes = model.at_nodes(PreparedScene(room.graph, room.boundaries), True)
                label = room.graph.at_points(best, -1)
                judged = (room.truth.segment >= 0) & (label >= 0) & (label < len(room.classes))
                points = random.choice(np.flatnonzero(judged), POINTS)
                terms.append(of_nodes[room.graph.node_of_point[points]])
                right.append(label[points] == room.truth.segment[points])
    print(tuple(fit_logistic(np.vstack(terms), np.concatenate(right)).round(3).tolist()))
