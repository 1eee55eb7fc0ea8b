"""One writer for a store: the newest run takes it over, and an older one can replace nothing.

Nothing has to be released or to expire, so a run that was killed holds up no other.
"""

import socket
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

from bound3d_ray.errors import InputError, RunStoppedError
from bound3d_ray.store import files

_WRITER = ".writer"  # holds the newest run's token
_PARTIAL = ".partial"  # the files that are being written to a folder


@dataclass(frozen=True)
class Fence:
    root: str
    token: str = ""  # without one, nothing is checked
    conditional: bool = False  # whether the storage can make a write depend on what is there

    @classmethod
    def take(cls, root: str) -> "Fence":
        token, path = uuid4().hex, f"{root}/{_WRITER}"
        with files.naming_failures(root):
            if bucket := files.bucket_of(root):
                etag = bucket.store(path, token.encode())
                return cls(root, token, bucket.honours_conditions(path, token.encode(), etag))
            files.write_bytes(path, token.encode())
            fence = cls(root, token)
            if not files.is_remote(root):
                # A writer that has passed its check then finds nothing to rename.
                others = list(Path(root, _PARTIAL).glob("*"))
                fence.check()
                for partial in others:
                    partial.unlink(missing_ok=True)
            return fence

    def check(self) -> None:
        if not self.token:
            return
        try:
            newest = files.read_bytes(f"{self.root}/{_WRITER}")
        except InputError as error:
            raise RunStoppedError(
                f"{self.root}: removed, or out of reach from the node {socket.gethostname()}; "
                f"all nodes need it in S3 or in a shared folder ({error})"
            ) from error
        if newest != self.token.encode():
            raise RunStoppedError(f"{self.root}: a newer run has taken it over, so this one stops")

    def write(self, path: str, data: bytes) -> str:
        """The file appears whole or not at all. Returns its ETag, if it has one."""
        with files.naming_failures(path):
            if self.token and not files.is_remote(path):
                self._write_locally(Path(path), data)
                return ""
            bucket = files.bucket_of(path)
            while bucket and self.conditional:
                # Seen before the check, so it is no version that a newer run wrote.
                seen = bucket.etag(path)
                self.check()
                if etag := bucket.store_if(path, data, seen):
                    return etag
            self.check()
            if bucket:
                return bucket.store(path, data)
            files.write_bytes(path, data)
            return ""

    def create(self, path: str, data: bytes) -> str | None:
        """Writes a new object in one request. None means that it is left to `write`.

        It needs no check: a newer run that wants the same path replaces the object.
        """
        if not (self.conditional and (bucket := files.bucket_of(path))):
            return None
        with files.naming_failures(path):
            return bucket.store_if(path, data, None)

    def put(self, path: str, data: bytes) -> str:
        """For a scene's files, which are many and most often new."""
        return self.create(path, data) or self.write(path, data)

    def confirm(self, path: str, etag: str) -> None:
        """Takes a write back if a newer run has begun.

        That run may have written the very bytes that were there before, which no ETag can tell.
        """
        try:
            self.check()
        except RunStoppedError:
            if (bucket := files.bucket_of(path)) and bucket.etag(path) == etag:
                files.remove(path)
            raise

    def remove(self, path: str) -> None:
        self.check()
        files.remove(path)

    def move(self, source: str, target: str) -> None:
        self.check()
        files.move(source, target)

    def _write_locally(self, target: Path, data: bytes) -> None:
        partial = Path(self.root, _PARTIAL, uuid4().hex)
        try:
            partial.parent.mkdir(exist_ok=True)
            partial.write_bytes(data)
            self.check()
            target.parent.mkdir(parents=True, exist_ok=True)
            partial.replace(target)
        except FileNotFoundError:
            self.check()  # which knows the reason
            raise
        finally:
            partial.unlink(missing_ok=True)
