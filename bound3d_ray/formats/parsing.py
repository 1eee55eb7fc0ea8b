"""What the readers share: the largest input accepted, and errors that name file and place."""

import json
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from bound3d_ray.arrays import Floats
from bound3d_ray.errors import InputError
from bound3d_ray.store.files import read_bytes, read_range, read_text

MOST_POINTS = 500_000_000
MOST_PIXELS = 100_000_000
HEAD_BYTES = 1 << 21


@contextmanager
def parsing(place: str) -> Iterator[None]:
    """Turns what goes wrong on malformed content into an InputError that names `place`."""
    try:
        yield
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"{place}: {error} is missing") from error
    except (ValueError, TypeError, IndexError, AttributeError, OverflowError) as error:
        raise InputError(f"{place}: {error}") from error
    except struct.error as error:
        raise InputError(f"{place}: truncated") from error


def check_points(count: int) -> None:
    if count > MOST_POINTS:
        raise ValueError(
            f"{count:,} points, but a scan may have {MOST_POINTS:,}; "
            "split or thin it, unless it is damaged or truncated"
        )


def check_pixels(width: int, height: int) -> None:
    if width * height > MOST_PIXELS:
        raise ValueError(f"{width:,} x {height:,} pixels, but an image may have {MOST_PIXELS:,}")


def read_checked(path: str, check_head: Callable[[bytes], object]) -> bytes:
    """The file. A small one takes one request; a large one is fetched only if its head passes."""
    head = read_range(path, 0, HEAD_BYTES)
    if len(head) < HEAD_BYTES:
        return head
    with parsing(path):
        check_head(head)
    return read_bytes(path)


def read_json(path: str) -> Any:
    with parsing(path):
        return json.loads(read_text(path))


def read_lines(path: str) -> list[tuple[int, list[str]]]:
    """The number and the words of each line that is neither blank nor a comment."""
    lines = enumerate((line.split() for line in read_text(path).splitlines()), 1)
    return [(number, words) for number, words in lines if words and words[0][0] != "#"]


def numbers_in(path: str, line: tuple[int, list[str]], count: int) -> Floats:
    with parsing(f"{path}, line {line[0]}"):
        if len(line[1]) != count:
            raise ValueError(f"{len(line[1])} values where {count} should be")
        return to_numbers(line[1])


def to_numbers(words: list[str]) -> Floats:
    # Windows prints infinity and NaN with a `#`, as in -1.#INF.
    return np.array([np.nan if "#" in word else float(word) for word in words])
