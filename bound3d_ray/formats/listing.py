"""The files below SCANS, from which each layout takes those that it knows."""

import posixpath
import re
from bisect import bisect_left
from collections.abc import Iterable, Mapping
from functools import cache

from bound3d_ray.errors import InputError
from bound3d_ray.formats.clouds import SURE, UNSURE, suffix_of
from bound3d_ray.formats.scan_record import FrameFiles, Scan
from bound3d_ray.store.files import Entry, list_files

SCANNET_MESH = "_vh_clean_2.ply"
_SHARED_LEVELS = 3  # folders above a scene in which a file that scenes share may lie


class Listing:
    """Patterns are regular expressions for paths, in any letter case."""

    def __init__(self, root: str, files: Mapping[str, Entry], part: str = "") -> None:
        """With `part`, the `files` are only those below that folder."""
        self.root, self.is_one_file, self._part = root, "" in files, part or root
        self.captures: list[
            Scan
        ] = []  # that listings of parts have found, and whose frames are gone
        self._entries = {entry.path: entry for entry in files.values()}
        self._paths = sorted(self._entries)
        self._text = "".join(f"/{relative}\n" for relative in files if "\n" not in relative)
        self.taken: set[str] = set()
        self.scenes: set[str] = set()
        self._outside = cache(_look_up)

    def name(self, path: str) -> str:
        """Of the scene that the folder, or the file without its suffix, is."""
        below = path[len(self.root) + 1 :] or posixpath.basename(self.root)
        return posixpath.splitext(below)[0] if path in self._entries else below

    def folders(self, marker: str) -> list[str]:
        """Those that have a file like `marker` below them, and are no scene yet."""
        text, found = self._text, set[str]()
        for match in re.finditer(f"/(?:{marker})$", text, re.IGNORECASE | re.MULTILINE):
            found.add(self.root + text[text.rfind("\n", 0, match.start()) + 1 : match.start()])
        return sorted(found - self.scenes)

    def below(self, folder: str, pattern: str) -> list[Entry]:
        first, last = (bisect_left(self._paths, folder + end) for end in "/0")  # 0 follows /
        matches = re.compile(pattern, re.IGNORECASE).fullmatch
        paths = self._paths[first:last]
        return [self._entries[path] for path in paths if matches(path, len(folder) + 1)]

    def starting(self, start: str, suffixes: tuple[str, ...]) -> list[Entry]:
        first, last = (bisect_left(self._paths, start + end) for end in ("", "\U0010ffff"))
        return [self._entries[p] for p in self._paths[first:last] if p.lower().endswith(suffixes)]

    def file(self, path: str) -> Entry | None:
        """It may lie outside SCANS, as a data set's files do when one scene is named."""
        inside = path.startswith(f"{self._part}/") or path == self._part
        return self._entries.get(path) if inside else self._outside(path)

    def shared(self, folder: str, name: str) -> Entry | None:
        """The nearest file of that name in the folder or a little above it."""
        for _ in range(_SHARED_LEVELS + 1):
            if entry := self.file(f"{folder}/{name}"):
                return entry
            folder = folder.rpartition("/")[0]
            if not folder or folder.endswith("/"):  # above the bucket
                break
        return None

    def take(self, files: Iterable[Entry | None], scene: str | None = None) -> list[Entry]:
        """Withholds the files, and the folder `scene`, from the layouts that come later."""
        taken = [entry for entry in files if entry]
        self.taken.update(entry.path for entry in taken)
        self.scenes.update([scene] if scene else [])
        return taken

    def left(self, *suffixes: str) -> list[Entry]:
        """The files with these suffixes, or with any, that no layout has taken."""
        paths = (path for path in self._paths if path.lower().endswith(suffixes or ""))
        return [self._entries[path] for path in paths if path not in self.taken]

    def is_in_scene(self, path: str) -> bool:
        while len(path := path.rpartition("/")[0]) >= len(self.root):
            if path in self.scenes:
                return True
        return False

    def take_cloud(self, folder: str) -> list[Entry]:
        """The cloud that lies in a scene's folder; several, if none stands out."""
        sure, unsure = ("|".join(map(re.escape, suffixes)) for suffixes in (SURE, UNSURE))
        beside = self.take(self.below(folder, rf"[^/]+({sure})|(cloud|points)({unsure})"), folder)
        meshes = [entry for entry in beside if entry.path.endswith(SCANNET_MESH)]
        return meshes or [entry for entry in beside if suffix_of(entry.path) == ".ply"] or beside

    def take_capture(
        self, layout: str, folder: str, pattern: str, shared: Iterable[Entry | None] = ()
    ) -> Scan:
        """The scene in `folder`: its frames' files, which `pattern` matches, and any cloud."""
        clouds = self.take_cloud(folder)
        files = self.take(self.below(folder, pattern))
        frames = FrameFiles.pack(layout, folder, files, self.take(shared))
        return Scan(self.name(folder), folder, clouds, frames)


def _look_up(path: str) -> Entry | None:
    try:
        return list_files(path).get("")
    except InputError:  # the user may have no right to look there
        return None
