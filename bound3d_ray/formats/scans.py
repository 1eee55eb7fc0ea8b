"""Recognises the scenes below a path, from its listing alone."""

import difflib
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

from bound3d_ray.errors import InputError, UsageError
from bound3d_ray.formats.name_lists import read_names
from bound3d_ray.formats.scannet_frames import SUFFIXES
from bound3d_ray.store.files import Entry, absolute, list_files

_FRAME_FOLDERS = {*SUFFIXES, "intrinsic"}
_SCANNET_MESH = "_vh_clean_2.ply"


@dataclass(frozen=True)
class Scan:
    """A scene's files: a cloud, frames, or both."""

    name: str
    path: str  # the cloud, or the folder that holds the frames
    clouds: list[Entry]
    frame_files: dict[str, Entry]  # by path below the folder

    def cloud(self) -> Entry | None:
        if len(self.clouds) > 1:
            names = ", ".join(PurePosixPath(cloud.path).name for cloud in self.clouds)
            raise InputError(
                f"{self.path}: several clouds lie beside the frames ({names}); keep one"
            )
        return self.clouds[0] if self.clouds else None


def find_scans(root: str) -> dict[str, Scan]:
    files = list_files(root)
    if not files:
        raise UsageError(f"{root}: no such file or folder, or it is empty")
    scans: dict[str, Scan] = {}
    for scan in recognise(root, files):
        if scan.name in scans:
            raise UsageError(
                f"two scans are named {scan.name!r}: {scans[scan.name].path} and {scan.path}"
            )
        scans[scan.name] = scan
    if not scans:
        raise UsageError(f"{root}: found no .ply file, and no folder with color/, depth/ and pose/")
    return dict(sorted(scans.items()))


def choose_scans(root: str, scenes: str | None) -> tuple[dict[str, Scan], "SceneNames"]:
    """The scans that the file `scenes` lists, or else all; and the names of all."""
    scans = find_scans(absolute(root))
    names = SceneNames(scans)
    chosen = names.choose(read_names(absolute(scenes)), scenes) if scenes else scans
    return {name: scans[name] for name in chosen}, names


def recognise(root: str, files: dict[str, Entry]) -> Iterator[Scan]:
    frames: dict[str, dict[str, Entry]] = defaultdict(dict)
    clouds: dict[str, dict[str, Entry]] = defaultdict(dict)
    for relative, entry in files.items():
        folder, _, file = relative.rpartition("/")
        parent, _, kind = folder.rpartition("/")
        if entry.path.lower().endswith(".ply"):
            clouds[folder][relative[: -len(".ply")] or PurePosixPath(root).stem] = entry
        elif kind.lower() in _FRAME_FOLDERS:
            frames[parent][f"{kind}/{file}"] = entry
    for folder in sorted(frames.keys() | clouds.keys()):
        path = f"{root}/{folder}".rstrip("/")
        name, beside = folder or PurePosixPath(root).name, list(clouds[folder].values())
        meshes = [entry for entry in beside if entry.path.endswith(_SCANNET_MESH)]
        own_mesh = f"{path}/{PurePosixPath(path).name}{_SCANNET_MESH}"
        if len({file.split("/")[0].lower() for file in frames[folder]}) > 1:
            yield Scan(name, path, meshes or beside, frames[folder])
        elif len(meshes) == 1 and meshes[0].path == own_mesh:
            yield Scan(name, meshes[0].path, meshes, {})
        else:
            yield from (Scan(own, entry.path, [entry], {}) for own, entry in clouds[folder].items())


class SceneNames:
    """Matches names as people write them: in any letter case, with either slash or the suffix."""

    def __init__(self, names: Collection[str]) -> None:
        self._names = names
        self._folded: dict[str, list[str]] = defaultdict(list)
        for name in names:
            self._folded[_fold(name)].append(name)

    def match(self, written: str) -> str | None:
        if written in self._names:
            return written
        matches = self._folded.get(_fold(written), [])
        return matches[0] if len(matches) == 1 else None

    def choose(self, written: list[str], source: str) -> list[str]:
        """The scenes that the list in the file `source` names."""
        chosen = set()
        for name in written:
            if (match := self.match(name)) is None:
                close = difflib.get_close_matches(name, list(self._names), 1)
                hint = f"; did you mean {close[0]!r}?" if close else ""
                raise UsageError(f"{source}: there is no scene {name!r}{hint}")
            chosen.add(match)
        return sorted(chosen)


def _fold(name: str) -> str:
    return name.replace("\\", "/").casefold().removesuffix(".ply")
