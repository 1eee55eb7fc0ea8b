"""ScanNet's `.sens` streams. Only the frames' headers and the keyframes' images are fetched."""

import posixpath
import struct
import zlib
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bound3d_ray.arrays import Bytes
from bound3d_ray.formats.captures.frames import (
    Folder,
    Frame,
    Layout,
    Lens,
    Recording,
    pinhole_of,
    rigid,
)
from bound3d_ray.formats.listing import SCANNET_MESH, Listing
from bound3d_ray.formats.parsing import check_pixels, parsing
from bound3d_ray.formats.scan_record import FrameFiles, Scan
from bound3d_ray.store.files import read_range, reading

_VERSION = 4
_START = struct.Struct("<IQ")  # version, length of the sensor's name
_CAMERAS = struct.Struct("<16f64x16f64x")  # intrinsics of colour and of depth
_STREAM = struct.Struct("<2i4IfQ")  # codecs, image sizes, depth scale, frames
_FRAME = struct.Struct("<16f16x2Q")  # pose, bytes of colour and of depth
_RAW, _ZLIB = 0, 1  # colour's other codecs are PNG and JPEG


class _Images(NamedTuple):
    colour_codec: int
    depth_codec: int
    colour_width: int
    colour_height: int
    width: int
    height: int


def find(listing: Listing) -> Iterator[Scan]:
    for file in listing.take(listing.left(".sens")):
        folder, stem = posixpath.dirname(file.path), file.path[: -len(".sens")]
        frames = FrameFiles.pack(LAYOUT.name, folder, [file])
        if stem == f"{folder}/{posixpath.basename(folder)}" and not listing.is_one_file:
            yield Scan(listing.name(folder), folder, listing.take_cloud(folder), frames)
        else:
            cloud = listing.file(stem + SCANNET_MESH) or listing.file(f"{stem}.ply")
            yield Scan(listing.name(file.path), file.path, listing.take([cloud]), frames)


def _read(_: Scan, folder: Folder) -> Recording:
    [path] = folder.matching("(.*)").values()
    with reading(path) as stream, parsing(path):
        size = stream.seek(0, 2)
        stream.seek(0)
        version, name_length = _START.unpack(stream.read(_START.size))
        if version != _VERSION:
            raise ValueError(f"not a .sens file of version {_VERSION}")
        stream.seek(min(_START.size + name_length, size))
        cameras = np.reshape(_CAMERAS.unpack(stream.read(_CAMERAS.size)), (2, 16))
        lens, depth_lens = (Lens(pinhole_of(matrix)) for matrix in cameras)
        *described, scale, count = _STREAM.unpack(stream.read(_STREAM.size))
        images, at, headers = _Images(*described), stream.tell(), list[tuple[Any, ...]]()
        check_pixels(images.colour_width, images.colour_height)
        check_pixels(images.width, images.height)
        if images.depth_codec not in (_RAW, _ZLIB) or not 0 < scale < 1e9:
            raise ValueError("its depth is neither raw nor zlib, or has no scale")
        while len(headers) < count and at + _FRAME.size <= size:
            stream.seek(at)
            *pose, colour_bytes, depth_bytes = _FRAME.unpack(stream.read(_FRAME.size))
            start, at = at + _FRAME.size, at + _FRAME.size + colour_bytes + depth_bytes
            headers += [(pose, start, colour_bytes, depth_bytes)] if at <= size else []
        if len(headers) < count:
            raise ValueError(f"truncated: {len(headers):,} of {count:,} frames are there")

    def frame(index: int) -> Frame | None:
        place, (values, *span) = f"{path}, frame {index}", headers[index]
        with parsing(place):
            if (pose := rigid(values)) is None:
                return None
        unpack = partial(_unpack, path, place, images, *span)
        return Frame(str(index), place, place, pose, lens, depth_lens, scale, unpack=unpack)

    return Recording([str(index) for index in range(count)], frame)


def _unpack(
    path: str, place: str, images: _Images, start: int, colour_bytes: int, depth_bytes: int
) -> tuple[Bytes, NDArray[Any]]:
    data, wanted = (
        read_range(path, start, colour_bytes + depth_bytes),
        2 * images.width * images.height,
    )
    with parsing(place):
        if images.colour_codec == _RAW:
            shape = images.colour_height, images.colour_width, 3
            colour = np.frombuffer(data, np.uint8, colour_bytes).reshape(shape)
        else:
            # OpenCV is slow to import, and listing scans does not need it.
            from bound3d_ray.formats.captures.images import AS_COLOUR, decode

            colour = decode(data[:colour_bytes], AS_COLOUR)
        depth = data[colour_bytes:]
        try:
            depth = (
                zlib.decompressobj().decompress(depth, wanted + 1) if images.depth_codec else depth
            )
        except zlib.error as error:
            raise ValueError(f"damaged depth: {error}") from error
        if len(depth) != wanted or not wanted or not colour.size:
            raise ValueError(f"damaged: depth is not {images.width} x {images.height} pixels")
    return colour, np.frombuffer(depth, "<u2").reshape(images.height, images.width).copy()


LAYOUT = Layout("ScanNet stream", "a .sens file", _read)
