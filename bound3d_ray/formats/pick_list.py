"""CloudCompare's point lists: no header, and x,y,z after nothing, an index or the pick's name."""

import csv
import re

from bound3d_ray.errors import InputError
from bound3d_ray.formats.cells import is_real

_UNNAMED = r"(?i)(point\s*#?\s*)?\d*"  # an index, or the name that CloudCompare gives
_LATEST_PICK = 5  # lines

Pick = tuple[int, dict[str, str]]  # its line, and its x, y, z and label


def parse_picks(path: str, lines: list[str]) -> list[Pick] | None:
    """None if the file is no such list."""
    rows = [
        (number, line)
        for number, line in enumerate(lines, 1)
        if line.strip(",;\t \n") and not line.startswith(("#", "```"))
    ]
    for start, (number, line) in enumerate(rows[:_LATEST_PICK]):
        for separator in ";\t, ":
            if _pick(line, separator):
                return [_checked(path, *row, separator) for row in rows[start:]]
        words = re.findall(r"[a-z]+", line.lower())
        if ({*words} >= {*"xyz"} or {*words} >= {*"uv"}) and words[-3:] != [*"xyz"]:
            return None  # the header of other columns
        if len(re.findall(r"\d[.,]\d+[,;\s]", line + " ")) > 1:  # no title, but a damaged pick
            _checked(path, number, line, ",")
    return None


def _checked(path: str, number: int, line: str, separator: str) -> Pick:
    if not (cells := _pick(line, separator)):
        raise InputError(f"{path}, line {number}: not x,y,z after at most a name or an index")
    return number, cells


def _pick(line: str, separator: str) -> dict[str, str] | None:
    cells = next(csv.reader([line.strip().rstrip(separator)], delimiter=separator))
    cells = [cell.strip() for cell in cells if cell or separator != " "]
    for name, place in ((cells[:-3], cells[-3:]), (cells[3:], cells[:3])):
        is_place = len(place) == 3 and all(map(is_real, place))
        label = " ".join(name)
        is_name = len(name) < 2 or (separator == " " and not is_real(name[0]))
        if is_place and is_name:
            # A number beside three others may be an index, a class or a coordinate.
            unnamed = re.fullmatch(_UNNAMED, label)
            if unnamed or not is_real(label):
                return dict(zip("xyz", place, strict=True)) | {"label": "" if unnamed else label}
    return None
