"""Checks the GPU code against the CPU's, and times both. The exit status is 1 if a check fails."""

import argparse
import os
import sys

import torch

from bound3d_ray.scene import Cloud, Truth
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
    from bound3d_ray.gpu.check.labelling import check_labelling
    from bound3d_ray.gpu.check.report import Report
    from bound3d_ray.gpu.check.training import check_convolution, check_steps

    torch.set_num_threads(1)
    if device == "cpu":
        print("No GPU: the times below say nothing about one")
        report, (cloud, truth) = Report(device, repeats=1), sample_building(1, spacing=0.2)
        few = Cloud._make(column[::40] for column in cloud if column is not None)
        check_labelling(report, cloud, truth)
        check_convolution(report, few, [(12, 20)])
        for backbone in ("small", "ptv2", "bagnet"):
            check_steps(report, few, Truth(truth.segment[::40]), backbone, steps=2)
    else:
        print(f"{torch.cuda.get_device_name(device)}, PyTorch {torch.__version__}")
        report = Report(device, repeats=5)
        check_labelling(report, *sample_building(1_000_000))
        widths = [(12, 32), (128, 96), (384, 256)]
        check_convolution(report, sample_building(1)[0], widths)
        for backbone in ("minkunet34c", "ptv2", "bagnet"):
            check_steps(report, *sample_building(200_000), backbone, steps=10)
    return int(report.failed)


if __name__ == "__main__":
    sys.exit(main())
