"""How a bucket is read: the requests of each reader, and the listing of many frames."""

import io
import ntpath
import os
from types import SimpleNamespace

import laspy
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bound3d_ray.formats import listing_in_parts
from bound3d_ray.formats.capture import read_capture
from bound3d_ray.formats.ply import encode_cloud
from bound3d_ray.formats.scans import find_scans, read_scan
from bound3d_ray.scene import Cloud
from bound3d_ray.store import files
from bound3d_ray.store.read_ahead import ReadAhead
from tests import rigs

DATA = np.random.default_rng(0).bytes(400_000)
RIGS = [rig.__name__ for rig in rigs.RIGS.values() if rig is not rigs.stanford]


@given(st.lists(st.tuples(st.integers(0, 410_000), st.integers(-1, 300_000)), max_size=8))
def test_a_stream_reads_as_a_file_does(reads):
    stream, file = ReadAhead(lambda start, end: DATA[start:end], len(DATA)), io.BytesIO(DATA)
    for at, size in reads:
        assert stream.seek(at) == file.seek(at)
        assert (stream.read(size), stream.read(9)) == (file.read(size), file.read(9))
        assert stream.tell() == file.tell()


def write_las(path, coord):
    las = laspy.create(point_format=0)
    las.header.scales = [1e-6] * 3
    las.xyz = coord
    las.write(path)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.laz", write_las),
        ("a.las", write_las),
        ("a.npy", np.save),
        ("a.npz", lambda path, coord: np.savez(path, coord=coord)),
        ("a.ply", lambda path, coord: path.write_bytes(encode_cloud(Cloud(coord)))),
        ("a.xyz", lambda path, coord: np.savetxt(path, coord[:150_000])),
    ],
)
def test_a_cloud_takes_a_few_requests(minio, empty_bucket, tmp_path, name, write):
    write(tmp_path / name, np.random.default_rng(0).random((1_000_000, 3)) * 10)
    files.write_bytes(path := f"{empty_bucket}/{name}", data := (tmp_path / name).read_bytes())
    [there], [here] = (find_scans(place).values() for place in (path, f"{tmp_path}/{name}"))
    before = minio.requests()
    assert np.array_equal(read_scan(there).coord, read_scan(here).coord)
    assert len(data) > 8e6
    assert 0 < (minio.requests() - before).total() <= 12


def test_a_streams_frames_are_found_in_a_few_requests(minio, empty_bucket, room, tmp_path):
    rigs.sens(tmp_path, [*map(room.view, range(4))] * 100)
    [file] = tmp_path.rglob("*.sens")
    files.write_bytes(path := f"{empty_bucket}/a.sens", file.read_bytes())
    [scan], before = find_scans(path).values(), minio.requests()
    assert len(read_capture(scan).frames) == 400
    assert 0 < (minio.requests() - before).total() <= 8 + file.stat().st_size // 10**7


@pytest.fixture(scope="module")
def captures(tmp_path_factory, room, scan):
    root, views = tmp_path_factory.mktemp("captures"), [*map(room.view, range(4))]
    for name in RIGS:
        for site in ("", "site/floor/"):
            getattr(rigs, name)(root / f"{site}{name}", views)
    rigs.stanford(root / "stanford", views)
    for name in ("lone.ply", "site/lone.ply", "tum/cloud.ply"):
        rigs.put(root / name, encode_cloud(scan[0]))
    return root


@pytest.mark.parametrize("most", [2, 20])
def test_a_listing_in_parts_finds_the_same_scans(captures, monkeypatch, most):
    whole = find_scans(str(captures))
    monkeypatch.setattr(listing_in_parts, "MOST_IMAGES", most)
    assert (len(whole), find_scans(str(captures))) == (2 * len(RIGS) + 3, whole)


def test_so_does_one_in_a_bucket(captures, s3, empty_bucket, monkeypatch):
    s3.put(f"{captures}/site/", f"{empty_bucket}/site/", recursive=True)
    whole = find_scans(f"{empty_bucket}/site")
    monkeypatch.setattr(listing_in_parts, "MOST_IMAGES", 20)
    assert (len(whole), find_scans(f"{empty_bucket}/site")) == (len(RIGS) + 1, whole)


def test_windows_paths_lose_their_backslashes(captures, monkeypatch):
    """With `ntpath`'s spelling, on this machine's files."""
    spelling = {name: getattr(ntpath, name) for name in ("abspath", "join")}
    path = SimpleNamespace(**vars(os.path) | spelling)
    whole = find_scans(str(captures))
    monkeypatch.setattr(files, "os", SimpleNamespace(**vars(os) | {"path": path, "sep": "\\"}))
    assert find_scans(files.absolute(ntpath.normpath(captures))) == whole
