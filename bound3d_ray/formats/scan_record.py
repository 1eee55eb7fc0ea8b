"""What is known of a scene from its listing. The driver holds one for each, so it is small."""

import base64
import hashlib
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Any

from bound3d_ray.errors import InputError
from bound3d_ray.settings import ScanSettings
from bound3d_ray.store.files import Entry


@dataclass(frozen=True)
class FrameFiles:
    """A capture's files: a few bytes for each name, and one digest for all their versions."""

    layout: str
    folder: str
    packed_names: str
    digest: str
    shared: tuple[str, ...]  # paths of calibration files, which may lie above the folder

    @classmethod
    def pack(
        cls, layout: str, folder: str, files: Iterable[Entry], shared: Iterable[Entry | None] = ()
    ) -> "FrameFiles":
        in_folder, others = sorted(files), [entry for entry in shared if entry]
        names = "\n".join(entry.path[len(folder) + 1 :] for entry in in_folder)
        packed = base64.b64encode(zlib.compress(names.encode(errors="surrogateescape"))).decode()
        digest = hashlib.sha256(ascii([*map(tuple, in_folder + others)]).encode()).hexdigest()
        return cls(layout, folder, packed, digest, tuple(entry.path for entry in others))

    def names(self) -> list[str]:
        """Paths below the folder."""
        names = zlib.decompress(base64.b64decode(self.packed_names))
        return names.decode(errors="surrogateescape").split("\n")


@dataclass(frozen=True)
class Scan:
    """A scene's files: a cloud, frames, or both."""

    name: str
    path: str  # the cloud, or the folder or file that holds the scene
    clouds: list[Entry]  # one file, or those that a data set makes one cloud of
    frame_files: FrameFiles | None = None
    data_set: str | None = None
    labels: tuple[Entry, ...] = ()  # the data set's annotations
    settings: ScanSettings = ScanSettings()

    def cloud(self) -> Entry:
        """The one file of a scan that has a cloud."""
        if len(self.clouds) > 1:
            names = ", ".join(cloud.path.rpartition("/")[2] for cloud in self.clouds)
            raise InputError(
                f"{self.path}: several clouds lie beside the frames ({names}); keep one"
            )
        return self.clouds[0]

    def identity(self) -> dict[str, Any]:
        """What shapes the scene's points and views. Annotations do not."""
        frames = self.frame_files.digest if self.frame_files else {}
        chosen = {
            field.name: getattr(self.settings, field.name)
            for field in fields(self.settings)
            if getattr(self.settings, field.name) != field.default and "label" not in field.name
        }
        files = {"name": self.name, "path": self.path, "clouds": self.clouds}
        return files | {"frame_files": frames} | chosen
