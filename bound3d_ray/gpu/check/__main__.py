"""Checks the GPU code against the CPU's, and times both. The exit status is 1 if a check fails."""

import argparse
import os
import sys

import numpy as np
import torch

from bound3d_ray.models.settings import BACKBONES
from bound3d_ray.synthetic.building import sample_building


def main() -> int:
    parser = argparse.ArgumentParser("python -m bound3d_ray.gpu.check", description=__doc__)
    parser.add_argument(
        "--device", default="cuda", help="`cpu` runs tiny scenes through Triton's interpreter"
    )
    device = parser.parse_args().device
    if device == "cpu":
        os.environ["TRITON_INTERPRET"] = "1"  # read when the kernels are imported
    elif not torch.cuda.is_available():
        parser.error("PyTorch sees no GPU; --device cpu checks the same code without one")
    from bound3d_ray.gpu.check.labelling import check_labelling, class_model_of, time_by_size
    from bound3d_ray.gpu.check.prediction import check_prediction
    from bound3d_ray.gpu.check.report import Report
    from bound3d_ray.gpu.check.room import Room
    from bound3d_ray.gpu.check.training import check_convolution, check_steps

    torch.set_num_threads(1)
    if device == "cpu":
        print("No GPU: the times below say nothing about one")
        report, scene = Report(device, repeats=1), sample_building(1, spacing=0.2)
        check_labelling(report, *scene, model := class_model_of(*scene))
        time_by_size(report, [tiny := sample_building(1, spacing=0.3)], model, False)
        room = Room(*tiny)
        check_convolution(report, room.surface.take(np.arange(70)), [(12, 20)])
        for backbone in ("small", "ptv2", "bagnet"):
            check_steps(report, room, backbone, steps=2)
        check_prediction(report, room, steps=1)
    else:
        print(f"{torch.cuda.get_device_name(device)}, PyTorch {torch.__version__}")
        report, model = Report(device, repeats=5), class_model_of(*sample_building(300_000, seed=1))
        check_labelling(report, *sample_building(1_000_000), model)
        sizes = [(1, 0.06), (1, 0.03), (300_000, 0.03), (1_000_000, 0.03)]
        time_by_size(report, [sample_building(*size) for size in sizes], model)
        small, large = Room(*sample_building(1)), Room(*sample_building(200_000))
        check_convolution(report, small.surface, [(12, 32), (128, 96), (384, 256)])
        for backbone in BACKBONES:
            check_steps(report, large, backbone, steps=10)
        check_prediction(report, small, steps=60)
    return int(report.failed)


if __name__ == "__main__":
    sys.exit(main())
