"""The files that a mesh names: materials, textures and buffers. None lies outside its folder."""

import os
import posixpath
from functools import cached_property
from typing import Any
from urllib.parse import unquote

import numpy as np

from bound3d_ray.arrays import Bytes
from bound3d_ray.errors import InputError
from bound3d_ray.formats.parsing import check_pixels
from bound3d_ray.store import files


class Assets:
    """A resolver for trimesh. Its own would follow a name anywhere on the disk."""

    def __init__(self, mesh: str) -> None:
        self._mesh, self._folder = mesh, posixpath.dirname(mesh)
        self.notes: list[str] = []

    def get(self, name: str) -> bytes:
        """Exporters leave in options, and the paths of the machine that they ran on."""
        written = posixpath.normpath(name.strip(' "').replace("\\", "/"))
        last = written.rpartition(" ")[2]
        names = [written, unquote(written), last, *map(posixpath.basename, (written, last))]
        for candidate in names:
            if self._is_inside(candidate) and "" in files.list_files(f"{self._folder}/{candidate}"):
                return files.read_bytes(f"{self._folder}/{candidate}")
        for spelt in filter(None, (self._spellings.get(c.lower()) for c in names)):
            if self._is_inside(spelt):
                return files.read_bytes(f"{self._folder}/{spelt}")
        self.notes.append(f"{name[:200]!r} is not in the mesh's folder, so its colours are missing")
        raise InputError(f"{self._mesh}: needs {name[:200]!r}, which is not in its folder")

    __getitem__ = get

    def pixels(self, image: Any) -> Bytes | None:
        """Of an image that trimesh has opened with Pillow, but not decoded."""
        check_pixels(*image.size)
        try:
            return np.asarray(image.convert("RGB"))
        except OSError as error:
            self.notes.append(f"a texture cannot be read ({error}), so its colours are missing")
            return None

    @cached_property
    def _spellings(self) -> dict[str, str]:
        return {name.lower(): name for name in files.list_files(self._folder)}

    def _is_inside(self, name: str) -> bool:
        if "\0" in name or ":" in name or any(part[:1] in ("", ".") for part in name.split("/")):
            return False
        if files.is_remote(self._folder):
            return True
        homes = os.path.realpath(self._folder), os.path.dirname(os.path.realpath(self._mesh))
        target = os.path.realpath(f"{self._folder}/{name}")
        return any(target.startswith(home + os.sep) for home in homes)
