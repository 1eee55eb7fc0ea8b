"""Text files with one name a line: classes and scenes."""

from collections import Counter

from bound3d_ray.errors import UsageError
from bound3d_ray.formats.parsing import read_json
from bound3d_ray.scene import class_key
from bound3d_ray.store.files import absolute, read_text

Listed = str | list[str]  # a file of names, or the names


def is_comment(line: str) -> bool:
    return line.startswith("#")


def read_names(path: str) -> list[str]:
    """Also from a list in JSON, as ShapeNet-Part's splits are. Comments stay, since a scene may be
    named `#3`."""
    written = read_json(path) if path.lower().endswith(".json") else read_text(path).splitlines()
    if not isinstance(written, list):
        raise UsageError(f"{path}: not a list of names")
    lines = (str(line).strip().rstrip(",;").strip('"').strip() for line in written)
    names = [line for line in lines if line]
    if not names:
        raise UsageError(f"{path}: the list is empty")
    return names


def read_classes(given: Listed) -> list[str]:
    """From a file, unless they are a list already."""
    path = absolute(given) if isinstance(given, str) else "classes"
    classes = (
        [n for n in read_names(path) if not is_comment(n)] if isinstance(given, str) else given
    )
    if not classes:
        raise UsageError(f"{path}: the list is empty")
    name, times = Counter(map(class_key, classes)).most_common(1)[0]
    if times > 1:
        raise UsageError(f"{path}: the class {name!r} is listed twice")
    return classes
