"""Numbers as people and spreadsheets write them."""

import math
import re


def real(text: str) -> float:
    """Takes a point or a comma as the decimal mark; where there are both, the later one."""
    digits = re.sub(r"[\s'’]", "", text).replace("\N{MINUS SIGN}", "-")
    if re.fullmatch(r"[-+]?\d{1,3}(\.\d{3})+,\d*", digits):
        digits = digits.replace(".", "")
    elif re.fullmatch(r"[-+]?\d{1,3}(,\d{3})+\.\d*", digits):
        digits = digits.replace(",", "")
    try:
        value = float(digits.replace(",", "."))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise ValueError(f"{text!r} is not a number")
    return value


def is_real(text: str) -> bool:
    try:
        return math.isfinite(real(text))
    except ValueError:
        return False


def whole(text: str) -> int:
    if re.fullmatch(r"[1-9]\d{0,2}[.,]000", text):
        raise ValueError(
            f"{text!r} could be {text[:-4]} or {text[:-4]}000; write it without a mark"
        )
    if re.fullmatch(r"[1-9]\d{0,2}([.,]\d{3})+", text):
        return int(re.sub("[.,]", "", text))
    if not (value := real(text)).is_integer():
        raise ValueError(f"{text!r} is not a whole number")
    return int(value)
