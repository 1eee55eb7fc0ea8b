"""Wrong up axes and units are named, and right ones are never refused."""

import json

import laspy
import numpy as np
import pyproj
import pytest

from benchmarks.spaces import awkward_spaces, box, rebuilt, turned
from bound3d_ray.annotation.live_scene import LiveScene
from bound3d_ray.clicks.kinds import GivenClicks
from bound3d_ray.config.loading import Config, dump_config
from bound3d_ray.errors import InputError
from bound3d_ray.formats.scans import find_scans, read_scan
from bound3d_ray.method.geometry.upright import fitting_axes
from bound3d_ray.method.stopwatch import Stopwatch
from bound3d_ray.scans.loading import ScanLoader
from bound3d_ray.scene import Axes
from bound3d_ray.settings import ScanSettings, Settings
from bound3d_ray.synthetic.building import sample_building
from tests.commands import bound3d
from tests.in_process import label_here

FOOT = 0.3048


def judged(coord):
    return fitting_axes(coord, Axes(), judge_unit=True, judge_up=True)


def y_up(coord):
    return coord[:, [0, 2, 1]] * [1, 1, -1]


def load(path, **settings):
    (scan,) = find_scans(str(path), ScanSettings(**settings)).values()
    return ScanLoader(scan, None, [], Settings(), Stopwatch()).load().axes


@pytest.fixture(scope="module")
def office():
    """A generated room, with round things on its floor and a lamp."""
    round_thing = np.random.default_rng(0).normal(size=(400, 3))
    round_thing *= 0.3 / np.linalg.norm(round_thing, axis=1, keepdims=True)
    places = np.array([(1.2, 1, 0.3), (3.5, 1, 0.3), (1.3, 3, 0.3), (2.5, 2, 2.4)])
    return np.vstack([sample_building(1, 0.05)[0].coord, *(round_thing + at for at in places)])


@pytest.mark.parametrize("up", ["x", "y", "z", "-x", "-y", "-z"])
@pytest.mark.parametrize("unit", [1, FOOT, 0.0254, 0.01, 0.001])
def test_a_room_tells_its_axes(office, unit, up):
    assert judged(Axes(unit, up).restored(office)) == Axes(unit, up)


def test_yaw_survey_coordinates_and_bad_rows_do_not_matter(office):
    coord = y_up(turned(office, "z", 35)) + np.array([500_000, 300, 4_000_000])
    coord[::50], coord[1::500] = np.nan, 0
    assert judged(coord) == Axes(up="y")


def test_awkward_spaces_pass():
    refused = [
        name
        for name, coord in awkward_spaces().items()
        if {judged(coord), judged(turned(coord, "zx", 30, 10))} != {Axes()}
    ]
    assert refused == []


@pytest.mark.parametrize(
    "coord",
    [
        np.empty((0, 3)),
        np.ones((500, 3)),
        np.full((500, 3), np.nan),
        np.outer(range(999), [1, 1, 0]),
    ],
)
def test_points_without_a_shape_pass(coord):
    assert judged(coord) == Axes()


def test_an_empty_room_in_millimetres_is_known_by_its_size():
    assert judged(1000 * box((4, 3, 2.6))) == Axes(0.001)


def test_each_given_setting_wins(office, tmp_path):
    np.save(path := tmp_path / "room.npy", y_up(office) / FOOT)
    with pytest.raises(InputError, match=r"room.npy: .*--set scans.units=ft --set scans.up=y fits"):
        load(path)
    with pytest.raises(InputError, match=r"z up; --set scans.up=y fits.* with scans.up=z$"):
        load(path, units="ft")
    with pytest.raises(InputError, match=r"metres; --set scans.units=ft fits.* scans.units=m$"):
        load(path, up="y")
    assert load(path, units="ft", up="y") == Axes(FOOT, "y")
    assert load(path, units="m", up="z") == Axes()


def test_a_unit_that_the_file_states_is_believed(office, tmp_path):
    cloud = laspy.create(point_format=6, file_version="1.4")
    cloud.x, cloud.y, cloud.z = office.T / FOOT
    cloud.write(path := tmp_path / "room.las")
    with pytest.raises(InputError, match=r"scans\.units=ft"):
        load(path)
    cloud.header.add_crs(pyproj.CRS.from_epsg(32633))
    cloud.write(path)
    assert load(path) == Axes()


def test_label_annotate_and_inspect_name_the_setting(office, tmp_path):
    np.save(path := tmp_path / "room.npy", y_up(office))
    (clicks := tmp_path / "room.csv").write_text("index,label\n0,floor\n")
    with pytest.raises(InputError, match=r"--set scans\.up=y"):
        label_here(path, clicks, tmp_path / "out")
    with pytest.raises(InputError, match=r"--set scans\.up=y"):
        LiveScene(find_scans(str(path))["room"], GivenClicks("", []), Settings())
    assert label_here(path, clicks, tmp_path / "out", "scans.up=y")["room"].up == "y"
    ran = bound3d("inspect", path, "--json")
    assert ran.status == 1
    assert "--set scans.up=y" in json.loads(ran.out)["failures"]["room"]


def test_a_stored_config_that_spells_out_the_defaults_confirms_nothing(office, tmp_path):
    np.save(path := tmp_path / "room.npy", y_up(office))
    (config := tmp_path / "config.yaml").write_text(dump_config(Config()))
    assert "--set scans.up=y" in bound3d("inspect", path, "--config", config, "--json").out


def test_real_rooms(real_data):
    scans = [find_scans(f"{real_data}/{name}/scans") for name in ("s3dis", "scannet")]
    rooms = [read_scan(scan).coord for found in scans for scan in found.values()]
    assert {judged(room) for room in rooms} == {Axes()}
    assert {judged(tall) for room in rooms for tall in rebuilt(room)} == {Axes()}
    assert np.mean([judged(y_up(room)) == Axes(up="y") for room in rooms]) >= 0.9
    assert np.mean([judged(room / FOOT) == Axes(FOOT) for room in rooms]) >= 0.9
    with pytest.raises(InputError, match=r"--set scans\.up=y fits"):
        load(path := real_data / "samples/las/indoor.laz")
    [storeys] = find_scans(str(path)).values()
    assert judged(Axes(up="y").upright(read_scan(storeys).coord)) == Axes()
