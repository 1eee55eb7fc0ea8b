"""The unit of a LAS file's positions, from its reference system."""

import math
import re
from collections.abc import Mapping

from bound3d_ray.formats.las import opened
from bound3d_ray.settings import METRES
from bound3d_ray.store.files import Entry

_WKT_RECORD = 2112
# GeoTIFF's keys and codes.
_MODEL_TYPE, _GEOGRAPHIC_MODEL, _GEOGRAPHIC_SYSTEM = 1024, 2, 2048
_PROJECTED_SYSTEM, _LINEAR_UNITS, _VERTICAL_SYSTEM, _VERTICAL_UNITS = 3072, 3076, 4096, 4099
_WKT_UNIT = re.compile(r'UNIT\["([^"]*(?:met|foot|feet)[^"]*)",\s*([\d.]+)', re.IGNORECASE)
_DEGREES = "its positions are degrees; project it to a system in metres or feet"


def read_unit(file: Entry) -> float | None:
    """Metres to the unit, if the file has a reference system that names one."""
    with opened(file) as reader:
        records = [*reader.header.vlrs, *(reader.header.evlrs or ())]
        keys = {k.id: k.value_offset for vlr in records for k in getattr(vlr, "geo_keys", ())}
        wkt = "".join(getattr(vlr, "string", "") for vlr in records if vlr.record_id == _WKT_RECORD)
        units = (_units_of_wkt(wkt) if wkt else []) or (_units_of_keys(keys) if keys else [])
        if units and not 0 < max(units) < 1.001 * min(units):
            raise ValueError(
                "its reference system has heights in another unit than x and y; reproject it, "
                "or if they do share a unit, give that as scans.units"
            )
    if not units:
        return None
    return next((unit for unit in METRES.values() if math.isclose(unit, units[0])), units[0])


def _units_of_wkt(wkt: str) -> list[float]:
    units = _axis_units(wkt)
    if not units and "GEOGC" in wkt and "PROJC" not in wkt:
        raise ValueError(_DEGREES)
    # PROJ refuses the systems that scanners make up, and overlooks a vertical one within another.
    unread = "".join(re.findall(r"(?s)VERT_?CS\[.*", wkt)) if units else wkt
    unread = re.sub(r"(?s)BASEGEO.*?\bCS\[", "", unread)  # the ellipsoid has a unit too
    return units + [_metres(name, float(size)) for name, size in _WKT_UNIT.findall(unread)]


def _units_of_keys(keys: Mapping[int, int]) -> list[float]:
    """A key for a unit wins over the unit of the system that another key names."""
    from pyproj.database import get_units_map

    is_flat = keys.keys() & {_MODEL_TYPE, _PROJECTED_SYSTEM, _LINEAR_UNITS}
    if keys.get(_MODEL_TYPE) == _GEOGRAPHIC_MODEL or (_GEOGRAPHIC_SYSTEM in keys and not is_flat):
        raise ValueError(_DEGREES)
    known = get_units_map("EPSG", "linear").values()
    sizes = {int(unit.code): unit.conv_factor for unit in known}
    units = []
    for system, unit in ((_PROJECTED_SYSTEM, _LINEAR_UNITS), (_VERTICAL_SYSTEM, _VERTICAL_UNITS)):
        if unit in keys and keys[unit] in sizes:
            units.append(sizes[keys[unit]])
        elif system in keys:
            units += _axis_units(f"EPSG:{keys[system]}")
    return units


def _axis_units(description: str) -> list[float]:
    """Nothing for a system that PROJ does not know."""
    import pyproj

    try:
        system = pyproj.CRS(description)
    except pyproj.exceptions.CRSError:
        return []
    if system.is_geographic:
        raise ValueError(_DEGREES)
    return [_metres(axis.unit_name, axis.unit_conversion_factor) for axis in system.axis_info]


def _metres(name: str, size: float) -> float:
    """Some writers give a foot the size 1."""
    if size != 1 or not re.search("(?i)foot|feet", name):
        return size
    return METRES["us-ft" if re.search("(?i)us|survey", name) else "ft"]
