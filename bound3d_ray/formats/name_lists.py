"""Text files with one name a line: classes and scenes."""

import unicodedata
from collections import Counter

from bound3d_ray.errors import UsageError
from bound3d_ray.store.files import read_text


def class_key(name: str) -> str:
    """What two spellings of one class have in common."""
    return " ".join(unicodedata.normalize("NFC", name).lower().split())


def read_names(path: str) -> list[str]:
    lines = (line.strip().rstrip(",;").strip('"').strip() for line in read_text(path).splitlines())
    names = [line for line in lines if line and not line.startswith("#")]
    if not names:
        raise UsageError(f"{path}: the list is empty")
    return names


def read_classes(path: str) -> list[str]:
    classes = read_names(path)
    name, times = Counter(map(class_key, classes)).most_common(1)[0]
    if times > 1:
        raise UsageError(f"{path}: the class {name!r} is listed twice")
    return classes
