"""Matches scene names as people and data sets write them."""

import difflib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cached_property
from typing import NoReturn

from bound3d_ray.errors import UsageError
from bound3d_ray.formats.clouds import SECOND_CHOICE, SURE
from bound3d_ray.formats.name_lists import Listed, is_comment, read_names
from bound3d_ray.store.files import absolute

_SUFFIX = re.compile(f"({'|'.join(map(re.escape, [*SURE, *SECOND_CHOICE]))})$")
# ScanNet's, S3DIS's and ShapeNet's names mean the same scene below any folder.
_OWN_NAME = r"(scene\d{4}_\d\d|area_\d[/_]\w+|0\d{7}/\w+)(?:_vh_clean_2)?$"
_OFFICIAL_SPLIT = re.compile(r"(scannetv\d_\w+\.txt|shuffled_\w+_file_list\.json)$")


class SceneNames:
    """In any letter case and Unicode form, with either slash, with or without a cloud's suffix."""

    def __init__(self, names: Collection[str]) -> None:
        self._names = names
        self.notes: list[str] = []

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    @cached_property
    def _spellings(self) -> dict[str, list[str]]:
        spellings = defaultdict(list)
        for name in self._names:
            for key in _keys(name, "(?:^|/)"):
                spellings[key].append(name)
        return spellings

    def match(self, written: str) -> str | None:
        if written in self._names:
            return written
        keys = _keys(written, "^(?:shape_data/)?")  # below another folder, it is another scan
        matches = next(filter(None, map(self._spellings.get, keys)), [])
        matches = [name for name in matches if composed(name) == composed(written)] or matches
        return matches[0] if len(matches) == 1 else None

    def listed(self, scenes: Listed) -> list[str]:
        """The scenes that a list names, or the file at that path."""
        if isinstance(scenes, str):
            return self.choose(read_names(absolute(scenes)), scenes)
        return self.choose(scenes, "scenes")

    def choose(self, written: list[str], source: str) -> list[str]:
        """The scenes that the list in the file `source` names, singly or by their folder."""
        chosen, absent = set[str](), list[str]()
        for name in written:
            if match := self.match(name):
                chosen.add(match)
            elif is_comment(name):  # unless it names a folder
                chosen.update(self._below(name))
            elif _OFFICIAL_SPLIT.search(source):  # few people download every scene
                absent.append(name)
            else:
                chosen.update(self._below(name) or self._refuse(name, source))
        if absent and not chosen:
            raise UsageError(f"{source}: none of its scenes is there, such as {absent[0]!r}")
        if not chosen:
            raise UsageError(f"{source}: the list is empty, or all its lines are comments")
        if absent:
            self.notes.append(f"{source}: {len(absent):,} scene(s) are not there, as {absent[0]}")
        return sorted(chosen)

    def _below(self, folder: str) -> list[str]:
        part = f"/{_fold(folder).strip('/')}/"
        return [name for name in self._names if part in f"/{_fold(name)}"]

    def _refuse(self, folder: str, source: str) -> NoReturn:
        close = difflib.get_close_matches(folder, list(self._names), 1)
        hint = f"; did you mean {close[0]!r}?" if close else ""
        raise UsageError(f"{source}: there is no scene {folder!r}{hint}")


def composed(name: str) -> str:
    """macOS spells an accent as a character of its own, and other systems do not."""
    return unicodedata.normalize("NFC", name)


def _fold(name: str) -> str:
    return _SUFFIX.sub("", composed(name.replace("\\", "/").casefold()))


def _keys(name: str, before: str) -> list[str]:
    match = re.search(before + _OWN_NAME, folded := _fold(name))
    return [folded, f"/{match[1].replace('/', '_')}"] if match else [folded]
