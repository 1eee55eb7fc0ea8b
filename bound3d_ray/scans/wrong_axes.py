"""Refuses a scan whose geometry contradicts the unit or up axis that was assumed for it."""

from bound3d_ray.arrays import Floats
from bound3d_ray.errors import InputError
from bound3d_ray.formats import clouds
from bound3d_ray.formats.scans import Scan
from bound3d_ray.method.geometry.upright import UNITS, fitting_axes
from bound3d_ray.scene import Axes
from bound3d_ray.settings import METRES


def check_axes(scan: Scan, coord: Floats, axes: Axes) -> None:
    """Only the defaults are doubted: any other value comes from a setting, a file or cameras."""
    judge_up = not scan.settings.up and axes.up == Axes().up
    judge_unit = not scan.settings.units and axes.unit == Axes().unit
    if not (judge_up or judge_unit):
        return
    fitting = fitting_axes(coord, axes, judge_unit, judge_up)
    if fitting.unit != axes.unit and _states_unit(scan):  # asked last, since it reads the file
        fitting = fitting_axes(coord, axes, False, judge_up)
    faults = []
    if fitting.unit != axes.unit:
        name = next(name for name in UNITS if METRES[name] == fitting.unit)
        faults.append(("is not in metres", f"scans.units={name}", "scans.units=m"))
    if fitting.up != axes.up:
        faults.append(("does not have z up", f"scans.up={fitting.up}", "scans.up=z"))
    if faults:
        findings, remedies, confirmations = zip(*faults, strict=True)
        raise InputError(
            f"{scan.path}: judging by its shape, the scan {' and '.join(findings)}; "
            f"--set {' --set '.join(remedies)} fits it. "
            f"If it is right as it is, confirm that with {' and '.join(confirmations)}"
        )


def _states_unit(scan: Scan) -> bool:
    """A fused cloud has its unit from the depth images."""
    if not scan.clouds:
        return True
    return not scan.data_set and clouds.read_unit(scan.cloud()) is not None
