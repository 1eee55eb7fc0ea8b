"""A briefly trained network's labels on the device, against those of one CPU core."""

from functools import partial

import numpy as np

from bound3d_ray.config.training import PredictionSettings
from bound3d_ray.gpu.check.report import Report
from bound3d_ray.gpu.check.room import Room
from bound3d_ray.models.settings import ModelSettings
from bound3d_ray.training.inference import Ensemble

_LEAST_AGREEMENT = 0.99  # the card computes in bfloat16


def check_prediction(report: Report, room: Room, steps: int) -> None:
    trainer = room.trainer(settings := ModelSettings(), steps, report.device)
    batch = room.batch(settings.voxel)
    for step in range(steps):
        trainer.step(batch, step)
    model = Ensemble(network := trainer.averaged, {}, PredictionSettings())
    predict = partial(model.likeliest, room.surface, room.patches, network.classes, False)
    found, card = predict()[0], report.milliseconds(lambda: predict)
    network.cpu()
    same, core = float(np.mean(predict()[0] == found)), report.milliseconds(lambda: predict)
    report.check("Predictions", f"{same:.2%} as on the CPU", same >= _LEAST_AGREEMENT)
    report.against_a_core(f"The network of `predict` on {len(found):,} points", card, core)
