"""The quality that the defaults must keep on real scans."""

import numpy as np
import pytest

from benchmarks.common import FIGURES, figures, label_set, probe_figures
from benchmarks.cross_validation import figures as set_figures
from benchmarks.cross_validation import from_clicks, model_of, shipped
from benchmarks.rooms import rooms_of
from bound3d_ray import api
from tests.commands import names


def scores(folder, out, *overrides):
    label_set(folder, out, *overrides)
    return dict(zip(FIGURES, figures(folder, out), strict=True))


@pytest.mark.parametrize(
    ("name", "floors"),
    [
        ("s3dis", {"coverage": 85, "purity": 95.5, "miou": 77, "boundary_coverage": 72}),
        ("scannet", {"coverage": 70, "purity": 96, "miou": 56}),
        ("rescans", {"coverage": 68, "purity": 95.5, "miou": 52}),
        ("tango", {"coverage": 35, "purity": 93, "miou": 33}),
    ],
)
def test_a_collection_is_labelled_densely_and_purely(real_data, name, floors):
    alone = [(room, from_clicks(room, shipped)) for room in rooms_of(name)]
    model = model_of(alone)
    *found, estimate = set_figures([(room, from_clicks(room, shipped, model)) for room, _ in alone])
    got = dict(zip(FIGURES, found, strict=True))
    assert all(got[figure] >= floor for figure, floor in floors.items()), got
    assert got["spill"] <= 16  # 15, and what another processor's rounding may add
    assert estimate == pytest.approx(got["purity"], abs=4)


def test_clicks_on_a_whiteboard_and_on_its_wall_keep_both(real_data, tmp_path):
    [room] = [room for room in rooms_of("s3dis") if room.name == "Area_6_office_1"]
    scan = real_data / f"s3dis/scans/{room.name}.ply"
    api.label(scan, real_data.parent / "cases/whiteboard.csv", tmp_path)
    label, on_that_wall = names(tmp_path, room.name), room.cloud.coord[:, 1] < 0.1
    for name in "board", "wall":
        is_true = room.truth.segment == room.classes.index(name)
        assert np.mean(label[on_that_wall & is_true] == name) >= 0.85


def test_views_add_to_a_cloud(real_data, tmp_path):
    with_views = scores(real_data / "apartment", tmp_path)
    without = scores(real_data / "apartment", tmp_path, "views.use_edges=false")
    assert with_views["miou"] > without["miou"]
    assert with_views["coverage"] > without["coverage"]
    assert with_views["purity"] >= 97.5


def test_frames_alone_are_labelled_from_pixels(real_data, tmp_path):
    label_set(real_data / "office", tmp_path)
    on_surface, coverage, purity = probe_figures(real_data / "office", tmp_path)
    assert on_surface >= 95
    assert coverage >= 75
    assert purity >= 95
