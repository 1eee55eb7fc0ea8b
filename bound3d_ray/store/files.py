"""Local paths and URIs behind one set of calls. Every failure is an InputError naming the path."""

import os
import tempfile
import uuid
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple, Protocol, TypeVar

from bound3d_ray.errors import InputError, RunStoppedError, refuse_credentials
from bound3d_ray.store.read_ahead import ReadAhead

if TYPE_CHECKING:
    from bound3d_ray.store.s3 import Buckets

Item = TypeVar("Item")
Result = TypeVar("Result")

_CONCURRENT_REQUESTS = 16
_VERSIONS = "ETag", "mtime", "updated", "etag", "last_modified", "created"


class ReadMany(Protocol):
    def __call__(
        self, read: Callable[[Any], Any], items: list[Any], near: str, /, requests: int = 1
    ) -> list[Any]:
        """Like `concurrently`, but it may use other processes, so its arguments must pickle.

        An item costs about as much as that many small `requests`.
        """


class Entry(NamedTuple):
    """A file as its folder's listing shows it, which tells a change without reading it."""

    path: str
    size: int
    version: str  # an ETag or a time


def is_remote(path: str) -> bool:
    return "://" in path


def absolute(path: str) -> str:
    """The path as workers, which have another working directory, must spell it.

    Inside the package every path has forward slashes, which Windows accepts too.
    """
    refuse_credentials(path)
    path = path.removeprefix("file://")
    if is_remote(path):
        return path.rstrip("/")
    return os.path.abspath(os.path.expanduser(path)).replace(os.sep, "/")


def read_bytes(path: str) -> bytes:
    with naming_failures(path):
        if not is_remote(path):
            return Path(path).read_bytes()
        system, key = remote_system(path)
        return bytes(system.cat_file(key))


def read_range(path: str, start: int, length: int) -> bytes:
    """Fewer bytes come back where the file ends."""
    with naming_failures(path):
        if is_remote(path):
            system, key = remote_system(path)
            return bytes(system.cat_file(key, start=start, end=start + length))
        with open(path, "rb") as stream:
            stream.seek(start)
            return stream.read(length)


@contextmanager
def reading(path: str) -> Iterator[BinaryIO]:
    """A stream that can seek. It fetches little of a file's head, and a whole in few requests."""
    with naming_failures(path):
        if is_remote(path):
            system, key = remote_system(path)
            opened: Any = ReadAhead(partial(system.cat_file, key), system.size(key))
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
        with tempfile.TemporaryDirectory() as folder:
            system, key = remote_system(path)
            system.get_file(key, copy := f"{folder}/copy{Path(path).suffix}")
            yield copy


def read_text(path: str) -> str:
    try:
        return read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from error


def write_bytes(path: str, data: bytes) -> None:
    """The file appears whole or not at all."""
    if is_remote(path):
        with naming_failures(path):
            system, key = remote_system(path)
            system.pipe_file(key, data)
    else:
        with writing(path) as stream:
            stream.write(data)


def create(path: str, data: bytes) -> bool:
    """Writes an object in a bucket, unless it is there already."""
    with naming_failures(path):
        system, key = remote_system(path)
        try:
            system.pipe_file(key, data, mode="create")
        except FileExistsError:
            return False
    return True


@contextmanager
def writing(path: str) -> Iterator[BinaryIO]:
    """A stream that can seek. The file appears whole or not at all."""
    with naming_failures(path):
        folder = Path(tempfile.gettempdir()) if is_remote(path) else Path(path).parent
        folder.mkdir(parents=True, exist_ok=True)
        unfinished = folder / f".{uuid.uuid4().hex}.partial"
        try:
            with unfinished.open("w+b") as stream:
                yield stream
            if is_remote(path):
                system, key = remote_system(path)
                system.put_file(str(unfinished), key)
            else:
                unfinished.replace(path)
        finally:
            unfinished.unlink(missing_ok=True)


def remove(path: str) -> None:
    with naming_failures(path):
        if is_remote(path):
            system, key = remote_system(path)
            with suppress(FileNotFoundError):
                system.rm_file(key)
        else:
            Path(path).unlink(missing_ok=True)


def move(source: str, target: str) -> None:
    """Within one file system or bucket."""
    with naming_failures(source):
        if is_remote(source):
            system, key = remote_system(source)
            system.cp_file(key, remote_system(target)[1])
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
    return dict(sorted(walk(root)))


def walk(root: str) -> Iterator[tuple[str, Entry]]:
    """What `list_files` gives, in no order, for a caller that may stop early."""
    with naming_failures(root):
        yield from _list_remote(root) if is_remote(root) else _list_local(root)


def list_folder(folder: str) -> tuple[list[Entry], list[str]]:
    """The files and the folders right below it, hidden ones aside."""
    with naming_failures(folder):
        if not is_remote(folder):
            paths = [f"{folder}/{name}" for name in _visible(folder)]
            loose = (_list_local(path) for path in paths if not os.path.isdir(path))
            return [e for found in loose for _, e in found], [*filter(os.path.isdir, paths)]
        system, key = remote_system(folder)
        named = (
            (info["name"][len(key) + 1 :].rstrip("/"), info) for info in system.ls(key, detail=True)
        )
        found = [(f"{folder}/{name}", info) for name, info in named if name[:1] not in "."]
    return (
        [
            Entry(path, info["size"], _version(info))
            for path, info in found
            if info["type"] == "file"
        ],
        [path for path, info in found if info["type"] != "file"],
    )


def concurrently(
    read: Callable[[Item], Result], items: Iterable[Item], near: str, requests: int = 1
) -> list[Result]:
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


def remote_system(path: str) -> tuple[Any, str]:
    import fsspec

    if bucket := bucket_of(path):
        return bucket, path.partition("://")[2]
    return fsspec.url_to_fs(path, use_listings_cache=False)


def _objects(root: str) -> Iterator[tuple[str, int, str]]:
    system, key = remote_system(root)
    if bucket_of(root):
        yield from system.objects(key)
        return
    found = system.find(key, detail=True)
    # For a lone object, adlfs gives a list of its name.
    for name, info in (
        found.items() if isinstance(found, dict) else ((n, system.info(n)) for n in found)
    ):
        yield name, info["size"], _version(info)


def _version(info: dict[str, Any]) -> str:
    """Each service has its own names."""
    return str(next(filter(None, map(info.get, _VERSIONS)), None))


def _list_remote(root: str) -> Iterator[tuple[str, Entry]]:
    key = remote_system(root)[1]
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
        for name in _visible(path):
            below = f"{relative}/{name}" if relative else name
            yield from _list_local(f"{path.rstrip('/')}/{name}", below, above | {real})
    elif os.path.isfile(path):
        status = os.stat(path)
        yield relative, Entry(path, status.st_size, str(status.st_mtime_ns))
    elif os.path.islink(path):  # listed although broken, so that reading it names it
        yield relative, Entry(path, 0, "")


def _visible(folder: str) -> list[str]:
    return [name for name in os.listdir(folder) if name[0] != "." and name != "lost+found"]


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
