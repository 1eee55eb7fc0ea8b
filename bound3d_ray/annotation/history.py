"""Changes to click files, as they are saved, taken back and made again."""

from collections import deque
from typing import NamedTuple

from bound3d_ray.errors import InputError
from bound3d_ray.formats.click_sheet import Sheet

_STEPS = 50


class Change(NamedTuple):
    what: str  # as in "the click on chair"
    scene: str
    sheets: list[tuple[Sheet, Sheet]]  # each file before and after

    def reversed(self) -> "Change":
        return self._replace(sheets=[(after, before) for before, after in self.sheets])


class History:
    def __init__(self) -> None:
        self._done, self._undone = deque[Change](maxlen=_STEPS), list[Change]()

    def commit(self, change: Change) -> None:
        for _, after in change.sheets:
            after.save()
        self._done.append(change)
        self._undone.clear()

    def undo(self) -> Change | None:
        if not self._done:
            return None
        _repeat((change := self._done.pop()).reversed())
        self._undone.append(change)
        return change

    def redo(self) -> Change | None:
        if not self._undone:
            return None
        _repeat(change := self._undone.pop())
        self._done.append(change)
        return change


def _repeat(change: Change) -> None:
    for before, _ in change.sheets:
        if Sheet.read(before.path, before).data != before.data:
            raise InputError(
                f"{before.path}: changed by another program since, so it is left as is"
            )
    for _, after in change.sheets:
        after.save()
