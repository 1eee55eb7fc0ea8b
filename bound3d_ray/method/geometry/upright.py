"""Judges a scan's up axis and unit from its geometry.

A room has a floor, furniture that stands on it, and free air at head height. Other axes are
named only if they show such a room and the assumed ones do not. Lengths are in metres, and
amounts in percent of the scan's surface. `benchmarks/axes.py` measures the outcome.
"""

from collections.abc import Sequence
from typing import get_args

import numpy as np

from bound3d_ray.arrays import Floats
from bound3d_ray.method.geometry.levels import (
    Levels,
    Surface,
    level_direction,
    measure_levels,
    sample_surface,
    spans,
)
from bound3d_ray.scene import Axes
from bound3d_ray.settings import METRES, UpAxis

UP_AXES: tuple[str, ...] = get_args(UpAxis)
UNITS = ("m", "ft", "in", "cm", "mm")  # geometry cannot tell the survey foot from the foot

_GLANCE, _SAMPLE = 7500, 24_000  # points

# Heights above the floor.
_FLOOR = (-np.inf, 0.15)
_FURNITURE = (0.2, 1.2)
_TOPS = (0.35, 1.0)  # of seats, beds, tables and counters
_WORKTOPS = (0.68, 0.95)
_DESKS = (0.68, 0.8)
_HEAD = (1.3, 2.0)
_STOREY = (2.0, 4.5)
_CEILING_DEPTH = 0.5  # with its lamps and beams
_WALL_DEPTH = 0.45  # with its shelves
_NARROWEST_ROOM = 1.8
_WALL_HEIGHT, _TALLEST_HALL = 2.7, 50.0

# Amounts.
_NO_FLOOR, _CLEAR_FLOOR, _WHOLE_FLOOR = 2.0, 5.0, 20.0
_TRACE, _LITTLE, _SOME, _PLENTY = 0.5, 1.0, 2.5, 5.0
_SLANTED_WALLS, _SLABS = 20.0, 33.0

_PLAIN_ROOM = 1500.0  # a likeness that needs no comparison with other readings
_PLAIN_LEAD = 5.0  # how many times more like a room another reading must be

_WIDE_STOREY = 8.0
_LARGEST_BUILDING = 100.0  # in its least extent
_USUAL_HEIGHT = 3.0


def fitting_axes(coord: Floats, assumed: Axes, judge_unit: bool, judge_up: bool) -> Axes:
    """Other axes where the points (N, 3) plainly contradict those assumed, and else the same."""
    if (glance := sample_surface(_sample(coord, _GLANCE))) and _is_plain_room(glance, assumed):
        return assumed
    if not (surface := sample_surface(sample := _sample(coord, _SAMPLE))):
        return assumed
    units = [METRES[name] for name in UNITS] if judge_unit else [assumed.unit]
    levels = {up: _levelled(surface, up) for up in (UP_AXES if judge_up else [assumed.up])}
    readings = {Axes(unit, up): levels[up].in_unit(unit) for up in levels for unit in units}
    if (best := _likeliest_room(readings, assumed)) != assumed:
        return best
    unit = _unit_by_size(sample, units) if judge_unit else assumed.unit
    if judge_up and _floor(readings[Axes(unit, assumed.up)]) < _NO_FLOOR:
        return Axes(unit, _up_by_walls(surface, unit, assumed.up))
    return Axes(unit, assumed.up)


def _sample(coord: Floats, count: int) -> Floats:
    rows = np.random.default_rng(0).integers(len(coord), size=count if len(coord) else 0)
    sample = coord[rows].astype(np.float64)
    return sample[np.isfinite(sample).all(1) & sample.any(1)]  # a lost beam is written as 0,0,0


def _direction(up: str) -> Floats:
    return Axes(up=up).rotation()[2]


def _levelled(surface: Surface, up: str) -> Levels:
    return measure_levels(surface, level_direction(surface, _direction(up)))


def _is_plain_room(surface: Surface, axes: Axes) -> bool:
    seen = _levelled(surface, axes.up).in_unit(axes.unit)
    return _is_furnished_room(seen) and _likeness(seen) > _PLAIN_ROOM


def _free_air(top: float) -> tuple[float, float]:
    """From head height to just below the ceiling."""
    return _HEAD[0], max(top - _CEILING_DEPTH, min(_HEAD[1], top - _FLOOR[1]))


def _likeliest_room(readings: dict[Axes, Levels], assumed: Axes) -> Axes:
    rooms = {axes: _likeness(seen) for axes, seen in readings.items() if _is_furnished_room(seen)}
    best, seen = max(rooms, key=rooms.__getitem__, default=assumed), readings[assumed]
    same_unit, same_up, rivals = best.unit == assumed.unit, best.up == assumed.up, [seen]
    if seen.top > _STOREY[1] and not same_up:
        # A tall room or several storeys may look like one long room that lies on its side.
        ground_floor = seen.below(_USUAL_HEIGHT)
        rivals += [ground_floor] if same_unit or _is_furnished_room(ground_floor) else []
    if not rooms or rooms[best] < _PLAIN_LEAD * max(map(_likeness, rivals)):
        return assumed
    # In too small a unit, furniture towers above one's head. A hall's mostly does not.
    has_slab = _floor(seen) > _CLEAR_FLOOR or _ceiling(seen) > 2 * _CLEAR_FLOOR
    most_air = _air(readings[best]) * (1 if has_slab else 2) if same_unit else 1
    is_airy = seen.top > _HEAD[1] and _air(seen) > most_air
    # Where both are wrong, a mere wall looks like a bare floor.
    is_bare = _is_bare_room(seen) and (same_unit or same_up)
    # A building of several storeys, shrunk and turned, has a slab where a room has small tops.
    small_tops = readings[best].percent(readings[best].is_level & readings[best].is_object, _TOPS)
    is_far_fetched = not (same_unit or same_up) and small_tops < _TRACE / 2
    return assumed if is_airy or is_bare or is_far_fetched else best


def _floor(seen: Levels) -> float:
    return seen.percent(seen.is_level, _FLOOR)


def _ceiling(seen: Levels) -> float:
    return seen.percent(seen.is_level, (seen.top - _CEILING_DEPTH / 2, np.inf))


def _free_standing(seen: Levels) -> tuple[float, float]:
    """What lies away from the walls at the height of furniture, and from head height upward."""
    inside = seen.inset > _WALL_DEPTH
    return seen.percent(inside, _FURNITURE), seen.percent(inside, _free_air(seen.top))


def _air(seen: Levels) -> float:
    """How much emptier it is above the furniture than among it."""
    low, high = _free_standing(seen)
    return (1 + low) / (1 + high)


def _likeness(seen: Levels) -> float:
    """To a furnished room. The powers weigh the cues."""
    floor, desks = min(_floor(seen), _WHOLE_FLOOR), seen.percent(seen.is_level, _DESKS)
    objects = seen.percent(seen.is_object, _FURNITURE)
    return float((1 + floor) ** 1.5 * (1 + desks) * (1 + objects) ** 0.5 * _air(seen))


def _is_furnished_room(seen: Levels) -> bool:
    if not (_FURNITURE[1] < seen.top < _STOREY[1] and seen.width > _NARROWEST_ROOM):
        return False
    floor, (low, high) = _floor(seen), _free_standing(seen)
    # Chairs and clutter have slanted faces, which tells them from lockers, crates and galleries.
    clutter = seen.percent(seen.is_object & seen.is_slanted, _FURNITURE)
    if _ceiling(seen) > _SOME:
        # Under a ceiling there are lamps, shelves or door frames.
        fittings = seen.percent(seen.is_object, (_HEAD[0], np.inf))
        is_plausible = seen.top > _STOREY[0] and fittings > _TRACE
    else:
        # A hand-held scan may end below head height. It then shows mostly floor and furniture,
        # and is wider than a strip along a wall would be.
        is_low_scan = floor > _WHOLE_FLOOR and clutter > _PLENTY and seen.width > _WALL_HEIGHT
        is_plausible = seen.top > _STOREY[0] or is_low_scan
    return (
        is_plausible
        and floor > _CLEAR_FLOOR
        and _LITTLE < seen.percent(seen.is_level, _TOPS) < max(floor, 2 * _PLENTY)
        and low > max(_SOME, 1.25 * high)
        and clutter > (_LITTLE if seen.percent(seen.is_level, _WORKTOPS) > _TRACE else _PLENTY)
    )


def _is_bare_room(seen: Levels) -> bool:
    """A floor that one can walk all over. What hangs above it is then no evidence."""
    obstacles = seen.percent(seen.is_object, (_FURNITURE[0], _HEAD[1]))
    return _floor(seen) > _NO_FLOOR and obstacles < 2 * _LITTLE and seen.top < _TALLEST_HALL


def _unit_by_size(coord: Floats, units: Sequence[float]) -> float:
    """Without furniture, only a size that no building has speaks against metres."""
    if (least := spans(coord).min()) < _LARGEST_BUILDING:
        return METRES["m"]
    return min(units, key=lambda unit: abs(np.log(least * unit / _USUAL_HEIGHT)))


def _up_by_walls(surface: Surface, unit: float, assumed: str) -> str:
    """For a large building without a floor: walls at odd angles all run along the true axis."""
    slanted = 100 * measure_levels(surface, _direction(assumed)).is_slanted.mean()
    for up in sorted({*"xyz"} - {assumed[-1]}):
        seen = measure_levels(surface, _direction(up)).in_unit(unit)
        is_wide = seen.width > _WIDE_STOREY and seen.top > _STOREY[0]
        straightens_walls = slanted > max(_SLANTED_WALLS, 3 * 100 * seen.is_slanted.mean())
        if is_wide and straightens_walls and 100 * seen.is_level.mean() > _SLABS:
            return up if _stands_on_slabs(seen) else f"-{up}"
    return assumed


def _stands_on_slabs(seen: Levels) -> bool:
    """Whether objects lie just above the large level planes, rather than plainly below them."""
    slabs = seen.height[seen.is_level & ~seen.is_object][:200]
    rise = seen.height[seen.is_object, None] - slabs
    is_near = (np.abs(rise) > _FURNITURE[0]) & (np.abs(rise) < _FURNITURE[1])
    return bool(1.25 * np.sum(is_near & (rise > 0)) >= np.sum(is_near & (rise < 0)))
