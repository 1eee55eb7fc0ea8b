"""A remote object as a stream, whose requests grow for as long as it is read forward."""

import io
from collections.abc import Callable
from typing import Any

_FIRST, _MOST, _GROWTH = 1 << 16, 1 << 24, 4  # bytes of a request, and from one to the next
_SKIP = 1 << 21  # bytes that arrive in about the time that a request takes to start


class ReadAhead(io.RawIOBase):
    def __init__(self, fetch: Callable[..., bytes], size: int) -> None:
        self._fetch, self._size, self._at = fetch, size, 0
        self._start, self._held = 0, memoryview(b"")

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._at = offset + (0, self._at, self._size)[whence]
        return self._at

    def read(self, size: int | None = -1) -> bytes:
        left = max(self._size - self._at, 0)
        parts, wanted = [], left if size is None or size < 0 else min(size, left)
        while wanted and (part := self._ahead(wanted)[:wanted]):
            parts.append(part)
            self._at, wanted = self._at + len(part), wanted - len(part)
        return b"".join(parts)

    def readinto(self, buffer: Any) -> int:
        target = memoryview(buffer).cast("B")
        data = self.read(len(target))
        target[: len(data)] = data
        return len(data)

    def _ahead(self, wanted: int) -> memoryview:
        beyond = self._at - self._start - len(self._held)
        if self._at < self._start or beyond >= 0:
            grown = min(_GROWTH * len(self._held), _MOST) * (0 <= beyond < _SKIP)
            end = min(self._at + max(wanted, grown, _FIRST), self._size)
            self._start, self._held = self._at, memoryview(self._fetch(start=self._at, end=end))
        return self._held[self._at - self._start :]
