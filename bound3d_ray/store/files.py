"""Local paths and URIs behind one set of calls. Every failure is an InputError naming the path."""

import os
import tempfile
import uuid
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple, TypeVar

from bound3d_ray.errors import InputError, RunStoppedError, refuse_credentials

if TYPE_CHECKING:
    from bound3d_ray.store.s3 import Buckets

Item = TypeVar("Item")
Result = TypeVar("Result")
# Like `concurrently`, but it may use other processes, so its function and items must pickle.
ReadMany = Callable[[Callable[[Any], Any], list[Any], str], list[Any]]

_CONCURRENT_REQUESTS = 16
_READ_AHEAD = 1 << 12  # bytes


class Entry(NamedTuple):
    """A file as its folder's listing shows it, which tells a change without reading it."""

    path: str
    size: int
    version: str  # an ETag or a time


def is_remote(path: str) -> bool:
    return "://" in path


def absolute(path: str) -> str:
    """The path as workers, which have another working directory, must spell it."""
    refuse_credentials(path)
    path = path.removeprefix("file://")
    return path.rstrip("/") if is_remote(path) else os.path.abspath(os.path.expanduser(path))


def read_bytes(path: str) -> bytes:
    with naming_failures(path):
        if not is_remote(path):
            return Path(path).read_bytes()
        system, key = _remote(path)
        return bytes(system.cat_file(key))


def read_range(path: str, start: int, length: int) -> bytes:
    """Fewer bytes come back where the file ends."""
    with naming_failures(path):
        if is_remote(path):
            system, key = _remote(path)
            return bytes(system.cat_file(key, start=start, end=start + length))
        with open(path, "rb") as stream:
            stream.seek(start)
            return stream.read(length)


@contextmanager
def reading(path: str) -> Iterator[BinaryIO]:
    """A stream that can seek, and fetches little more than is asked of it."""
    with naming_failures(path):
        if is_remote(path):
            system, key = _remote(path)
            opened = system.open(key, "rb", block_size=_READ_AHEAD)
        else:
            opened = open(path, "rb")  # noqa: SIM115
        with opened as stream:
            yield stream


@contextmanager
def local_copy(path: str) -> Iterator[str]:
    """For libraries that open nothing but local files. It names the file in their errors."""
    with naming_failures(path):
        if not is_remote(path):
            yield path
            return
        with tempfile.NamedTemporaryFile(suffix=Path(path).suffix) as copy:
            system, key = _remote(path)
            system.get_file(key, copy.name)
            yield copy.name


def read_text(path: str) -> str:
    try:
        return read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from error


def write_bytes(path: str, data: bytes) -> None:
    """The file appears whole or not at all."""
    if is_remote(path):
        with naming_failures(path):
            system, key = _remote(path)
            system.pipe_file(key, data)
    else:
        with writing(path) as stream:
            stream.write(data)


@contextmanager
def writing(path: str) -> Iterator[BinaryIO]:
    """A stream that can seek. The file appears whole or not at all."""
    with naming_failures(path):
        folder = Path(tempfile.gettempdir()) if is_remote(path) else Path(path).parent
        folder.mkdir(parents=True, exist_ok=True)
        partial = folder / f".{uuid.uuid4().hex}.partial"
        try:
            with partial.open("w+b") as stream:
                yield stream
            if is_remote(path):
                system, key = _remote(path)
                system.put_file(str(partial), key)
            else:
                partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def remove(path: str) -> None:
    with naming_failures(path):
        if is_remote(path):
            system, key = _remote(path)
            system.rm_file(key)
        else:
            Path(path).unlink(missing_ok=True)


def move(source: str, target: str) -> None:
    """Within one file system or bucket."""
    with naming_failures(source):
        if is_remote(source):
            system, key = _remote(source)
            system.cp_file(key, _remote(target)[1])
            system.rm_file(key)
        else:
            Path(target).parent.mkdir(parents=True, exist_ok=True)
            Path(source).replace(target)


def strict_version(path: str, listed: str) -> str:
    """A version that every write changes. A program can set a local file's listed time back."""
    with naming_failures(path):
        return listed if is_remote(path) else str(os.stat(path).st_ctime_ns)


def is_below(path: str, root: str) -> bool:
    """Whether a listing of `root` would show the path."""
    return path == root or (path.startswith(f"{root}/") and "/." not in path[len(root) :])


def list_files(root: str) -> dict[str, Entry]:
    """The files below `root` by relative path, hidden ones aside. A lone file has the path ''."""
    with naming_failures(root):
        return dict(sorted(_list_remote(root) if is_remote(root) else _list_local(root)))


def concurrently(read: Callable[[Item], Result], items: Iterable[Item], near: str) -> list[Result]:
    """Maps `read` over `items`, overlapping the requests where the files `near` are remote."""
    if not is_remote(near):
        return list(map(read, items))
    with ThreadPoolExecutor(_CONCURRENT_REQUESTS) as pool:
        return list(pool.map(read, items))


def bucket_of(path: str) -> "Buckets | None":
    if not path.startswith(("s3://", "s3a://")):
        return None
    from bound3d_ray.store.s3 import buckets

    return buckets()


def _remote(path: str) -> tuple[Any, str]:
    import fsspec

    protocol, key = path.split("://", 1)
    return bucket_of(path) or fsspec.filesystem(protocol, use_listings_cache=False), key


def _objects(root: str) -> Iterator[tuple[str, int, str]]:
    system, key = _remote(root)
    if bucket_of(root):
        yield from system.objects(key)
        return
    for name, info in system.find(key, detail=True).items():
        yield name, info["size"], str(info.get("ETag") or info.get("mtime") or info.get("updated"))


def _list_remote(root: str) -> Iterator[tuple[str, Entry]]:
    key = _remote(root)[1]
    for name, size, version in _objects(root):
        relative = name.removeprefix(key).removeprefix("/")
        # Dropping dotted parts also drops keys with `..`, which would name paths outside a store.
        visible = "/." not in (parts := f"/{relative}/") and "//" not in parts
        if name == key or (name.startswith(f"{key}/") and visible):
            yield relative, Entry(f"{root}/{relative}".rstrip("/"), size, version)


def _list_local(
    path: str, relative: str = "", above: frozenset[str] = frozenset()
) -> Iterator[tuple[str, Entry]]:
    if os.path.isdir(path):
        real = os.path.realpath(path)
        if real in above:  # a link back to an enclosing folder
            return
        for name in os.listdir(path):
            if not name.startswith(".") and name != "lost+found":
                below = f"{relative}/{name}" if relative else name
                yield from _list_local(os.path.join(path, name), below, above | {real})
    elif os.path.isfile(path):
        status = os.stat(path)
        yield relative, Entry(path, status.st_size, str(status.st_mtime_ns))
    elif os.path.islink(path):  # listed although broken, so that reading it names it
        yield relative, Entry(path, 0, "")


@contextmanager
def naming_failures(path: str) -> Iterator[None]:
    try:
        yield
    except (InputError, RunStoppedError):  # these have named their file
        raise
    except FileNotFoundError as error:
        raise InputError(f"{path}: no such file, folder or bucket") from error
    except Exception as error:  # storage clients raise many types that share no base
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from error
