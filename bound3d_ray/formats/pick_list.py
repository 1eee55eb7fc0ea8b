"""CloudCompare's point lists: no header, and x,y,z after nothing, an index or the pick's name."""

import csv
import re

from bound3d_ray.errors import InputError

_NUMBER = r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?"
_UNNAMED = r"(?i)(point\s*#?\s*)?\d*"  # an index, or the name that CloudCompare gives
_LATEST_PICK = 5  # lines

Pick = tuple[int, dict[str, str]]  # its line, and its x, y, z and label


def parse_picks(path: str, lines: list[str]) -> list[Pick] | None:
    """None if the file is no such list."""
    rows = [
        (n, line) for n, line in enumerate(lines, 1) if line.strip(",;\t \n") and line[0] != "#"
    ]
    for start, (_, line) in enumerate(rows[:_LATEST_PICK]):
        for separator in ";\t, ":
            if _pick(line, separator) and all(_is_harmless(own) for _, own in rows[:start]):
                return [_checked(path, *row, separator) for row in rows[start:]]
    return None


def _is_harmless(line: str) -> bool:
    """A title or `x,y,z`; not the header of other columns, nor a damaged pick."""
    words = re.findall(r"[a-z]+|\d+\.\d+", line.lower())
    is_header = {*words} >= {*"xyz"} or {*words} >= {*"uv"}
    return words[-3:] == [*"xyz"] if is_header else not any("." in word for word in words)


def _checked(path: str, number: int, line: str, separator: str) -> Pick:
    if not (cells := _pick(line, separator)):
        raise InputError(f"{path}, line {number}: not x,y,z after at most a name or an index")
    return number, cells


def _pick(line: str, separator: str) -> dict[str, str] | None:
    cells = next(csv.reader([line.strip().rstrip(separator)], delimiter=separator))
    cells = [cell.strip() for cell in cells if cell or separator != " "]
    for name, place in ((cells[:-3], cells[-3:]), (cells[3:], cells[:3])):
        is_place = len(place) == 3 and all(re.fullmatch(_NUMBER, cell) for cell in place)
        label = " ".join(name)
        is_name = len(name) < 2 or (separator == " " and not re.fullmatch(_NUMBER, name[0]))
        if is_place and is_name:
            # A number beside three others may be an index, a class or a coordinate.
            unnamed = re.fullmatch(_UNNAMED, label)
            if unnamed or not re.fullmatch(_NUMBER, label):
                return dict(zip("xyz", place, strict=True)) | {"label": "" if unnamed else label}
    return None
