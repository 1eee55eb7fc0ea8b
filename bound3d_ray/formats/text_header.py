"""The names of a text cloud's columns, and the unit of its positions, as its header gives them."""

import re
from typing import NamedTuple

from bound3d_ray.formats.fields import position_names
from bound3d_ray.formats.text_rows import SEPARATORS, Shape, split_cells
from bound3d_ray.settings import METRES

_UNITS = {
    "m": "m|met(?:er|re)s?",
    "cm": "cm|centimet(?:er|re)s?",
    "mm": "mm|millimet(?:er|re)s?",
    "us-ft": "us[ _-]?(?:survey[ _-]?)?(?:ft|f[eo]{2}t)|ft[ _-]?us|sft",
    "ft": "ft|f[eo]{2}t",
    "in": "in|inch(?:es)?",
}
_UNIT = "|".join(_UNITS.values())
_BRACKETS = r" *[(\[{<]([^)\]}>]*)[)\]}>]"
# A unit without brackets, as in `x_mm`, `X / m` or `X in metres`.
_AXIS = "[xyz]|easting|northing|elevation|height"
_AXIS_WITH_UNIT = rf"(?<![a-z])({_AXIS})(?: +in +| */ *|[ _]+)({_UNIT})\b"
_TIED = "\0"  # between a name and its unit, where no separator splits them


class Header(NamedTuple):
    names: list[str]  # in lower case; perhaps not one for each column
    units: list[str]

    def unit(self) -> float | None:
        """Metres to the unit that the positions are said to have."""
        said = dict(zip(self.names, self.units, strict=True))
        units = {
            METRES[unit]
            for axis in position_names(self.names) or ()
            for unit, spellings in _UNITS.items()
            if re.fullmatch(f"(?:in )?(?:{spellings})", said[axis])
        }
        if len(units) > 1:
            raise ValueError("its header gives x, y and z different units; convert them to one")
        return units.pop() if units else None


def header_of(shape: Shape) -> Header | None:
    """The last line above the rows that names positions, or else that has a name for each."""
    readings = [
        _split(line, separator)
        for line in reversed(shape.above)
        for separator in (shape.separator, *SEPARATORS)
    ]
    fitting = [header for header in readings if len(header.names) == shape.columns]
    placed = (header for header in fitting + readings if position_names(header.names))
    return next(placed, fitting[0] if fitting else None)


def _split(line: str, separator: str | None) -> Header:
    line = re.sub(r"^ *(#|//|%)+ *", "", line.lower())
    line = re.sub(_AXIS_WITH_UNIT, r"\1[\2]", line)
    line = re.sub(_BRACKETS, lambda unit: _TIED + re.sub(r"[\s,;]", "~", unit[1]), line)
    cells = [cell.partition(_TIED) for cell in split_cells(line, separator)]
    return Header(
        [name.strip(" '") for name, _, _ in cells],
        [unit.replace("~", " ").strip() for _, _, unit in cells],
    )
