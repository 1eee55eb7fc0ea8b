"""The quality that the defaults must keep on real scans."""

import pytest

from benchmarks.common import FIGURES, figures, label_set, probe_figures


def scores(folder, out, *overrides):
    label_set(folder, out, *overrides)
    return dict(zip(FIGURES, figures(folder, out), strict=True))


@pytest.mark.parametrize("name", ["s3dis", "scannet"])
def test_rooms_are_labelled_densely_and_purely(real_data, tmp_path, name):
    got = scores(real_data / name, tmp_path)
    floors = {
        "coverage": 50,
        "purity": 95,
        "boundary_coverage": 30,
        "boundary_purity": 85,
        "miou": 40,
    }
    assert all(got[figure] >= floor for figure, floor in floors.items()), got
    assert got["spill"] <= 10


def test_views_add_to_a_cloud(real_data, tmp_path):
    with_views = scores(real_data / "apartment", tmp_path)
    without = scores(real_data / "apartment", tmp_path, "views.use_edges=false")
    assert with_views["miou"] > without["miou"]
    assert with_views["purity"] >= without["purity"]


def test_frames_alone_are_labelled_from_pixels(real_data, tmp_path):
    label_set(real_data / "office", tmp_path)
    on_surface, coverage, purity = probe_figures(real_data / "office", tmp_path)
    assert on_surface >= 95
    assert coverage >= 75
    assert purity >= 95
