"""`bound3d predict`, the model's file, and the same on arrays."""

import pickle
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import ray

from bound3d_ray.cluster.session import ray_session
from bound3d_ray.config.execution import ClusterSettings
from bound3d_ray.errors import InputError
from bound3d_ray.formats.ply import encode_cloud
from bound3d_ray.scene import Cloud
from bound3d_ray.segmenter import Segmenter
from bound3d_ray.store import tensor_files
from bound3d_ray.synthetic.collection import write_frames
from bound3d_ray.synthetic.furniture import CLASSES
from bound3d_ray.synthetic.room import Room
from bound3d_ray.training.stored_model import StoredModel
from tests.commands import bound3d, names, summary, table


@pytest.fixture(scope="module")
def unseen():
    return Room(11).scan(0.05)


@pytest.fixture(scope="module")
def run(trained):
    return trained[0]


@pytest.fixture
def scans(unseen, tmp_path):
    (tmp_path / "scans").mkdir()
    (tmp_path / "scans/new.ply").write_bytes(encode_cloud(unseen[0]))
    return tmp_path / "scans"


def test_every_point_of_an_unseen_room_is_labelled(run, scans, unseen, tmp_path):
    (cloud, truth), out = unseen, tmp_path / "out"
    far = Cloud(cloud.coord.astype(np.float64) + [5e5, 4e6, 90], cloud.colour)
    (scans / "far.ply").write_bytes(encode_cloud(far))
    assert bound3d("predict", run, scans, "--out", out).status == 0
    found, known = names(out, "new"), truth.segment >= 0
    right, confidence = found == np.take(CLASSES, truth.segment), table(out, "new")["confidence"]
    assert table(out, "new")["label"].null_count == 0
    assert right[known].mean() > 0.85
    confidence = confidence.to_numpy()
    assert summary(out)["estimated_purity"]["purity"] == pytest.approx(
        100 * right[known].mean(), abs=6
    )
    assert 0 < confidence.min() < confidence.max() <= 1
    assert confidence[known & right].mean() > confidence[known & ~right].mean() + 0.1
    assert (table(out, "far")["y"].to_numpy() == far.coord[:, 1]).all()
    assert (names(out, "far") == found).mean() > 0.999

    in_memory = Segmenter.load(str(run)).predict(*cloud)
    assert (np.take(in_memory.classes, in_memory.label) == found).mean() > 0.999


def test_a_scan_in_other_units_and_axes_gets_the_same_labels(run, unseen, tmp_path):
    coord, colour = unseen[0].coord.astype(float).round(3), unseen[0].colour
    np.savez(tmp_path / "new.npz", coord=100 * coord[:, [1, 2, 0]], color=colour)
    axes = "--set", "scans={units: cm, up: y}"
    assert bound3d("predict", run, tmp_path / "new.npz", "--out", tmp_path, *axes).status == 0
    assert (table(tmp_path, "new")["y"].to_numpy() == 100 * coord[:, 2]).all()
    upright = Segmenter.load(str(run)).predict(coord, colour)
    assert (np.take(upright.classes, upright.label) == names(tmp_path, "new")).mean() > 0.999


def test_tiles_give_nearly_what_the_whole_gives(run, unseen):
    cloud = unseen[0]
    whole = Segmenter.load(str(run)).predict(*cloud)
    tiled = Segmenter.load(str(run), f"prediction.tile_points={len(cloud.coord) * 3 // 4}")
    tiled = tiled.predict(*cloud)
    assert (tiled.confidence != whole.confidence).any()
    assert (tiled.label == whole.label).mean() > 0.95


def test_stray_points_are_labelled_and_lost_ones_are_not(run, unseen):
    coord = unseen[0].coord.copy()
    coord[:2] = [[np.nan, 0, 0], [4000, -4000, 0]]
    found = Segmenter.load(str(run)).predict(coord, unseen[0].colour)
    assert (found.label[0], found.confidence[0]) == (-1, 0)
    assert found.label[1:].min() >= 0


def test_a_model_of_format_1_predicts_as_it_did(unseen):
    """Release 0.3.1 (3114b50) trained it on generated rooms, and predicted this one."""
    folder = Path(__file__).parents[1] / "stored/format-1"
    model = Segmenter.load(folder / "model.safetensors")
    assert (
        np.mean(model.predict(*unseen[0]).label == np.load(folder / "labels.npz")["label"]) > 0.99
    )
    with pytest.raises(InputError, match="no colour"):
        model.predict(unseen[0].coord)


def test_scans_without_colour_are_predicted_and_a_rerun_reuses_all(
    run, scans, unseen, room, tmp_path
):
    coord, out = unseen[0].coord, tmp_path / "out"
    (scans / "bare.ply").write_bytes(encode_cloud(Cloud(coord)))
    (scans / "white.ply").write_bytes(encode_cloud(Cloud(coord, np.full(coord.shape, 255, "u1"))))
    write_frames(f"{scans}/frames", [room.view(number) for number in range(3)])
    assert bound3d("predict", run, scans, "--out", out).status == 0
    assert (names(out, "bare") == names(out, "white")).all()
    assert (names(out, "bare") == np.take(CLASSES, unseen[1].segment)).mean() > 0.85
    bound3d("predict", run / "model.safetensors", scans, "--out", out)
    assert summary(out)["reused"] == ["bare", "frames", "new", "white"]

    model = StoredModel.read(f"{run}/model.safetensors")
    model.weights["final.bias"] += 1
    replace(model, colour=False).write(f"{tmp_path}/grey.safetensors")
    assert bound3d("predict", tmp_path / "grey.safetensors", scans, "--out", out).status == 0
    assert summary(out)["labelled"] == ["bare", "frames", "new", "white"]


@pytest.mark.services
def test_a_worker_loads_the_model_once_and_labels_as_this_process_does(run, scans, tmp_path):
    shutil.copy(scans / "new.ply", scans / "twin.ply")
    assert bound3d("predict", run, scans, "--out", tmp_path / "here").status == 0

    @ray.remote
    def loads():
        from bound3d_ray.pipelines.prediction.network import _load

        return _load.cache_info()[:2]

    with ray_session(ClusterSettings(cpus=1)):
        assert bound3d("predict", run, scans, "--out", tmp_path / "there").status == 0
        found_loaded, read = ray.get(loads.remote())
    assert (found_loaded, read) == (1, 1)
    assert table(tmp_path / "there", "new") == table(tmp_path / "here", "new")


def test_a_pickled_segmenter_predicts_the_same(run, unseen):
    segmenter = Segmenter.load(run, "prediction.passes=1")
    copy = pickle.loads(pickle.dumps(segmenter))
    assert (copy.predict(*unseen[0]).confidence == segmenter.predict(*unseen[0]).confidence).all()


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_a_wrong_model_is_named_and_runs_no_code(run, scans, tmp_path, monkeypatch):
    whole, file = (run / "model.safetensors").read_bytes(), tmp_path / "model.safetensors"

    def refusal(model, *more):
        ran = bound3d("predict", model, scans, "--out", tmp_path / "out", *more)
        assert ran.status == 2
        return ran.err

    assert "no such model" in refusal(tmp_path)
    for data in (b"", whole[: len(whole) // 2], pickle.dumps(Trap(tmp_path / "ran"))):
        file.write_bytes(data)
        assert f"{file}: not a whole bound3d checkpoint" in refusal(tmp_path)
    assert not (tmp_path / "ran").exists()
    assert "not the model.safetensors" in refusal(run / "checkpoint.safetensors")
    assert "trained with model.voxel=0.15" in refusal(run, "--set", "model.voxel=0.02")
    with monkeypatch.context() as later:
        model = StoredModel.read(f"{run}/model.safetensors")
        later.setattr(tensor_files, "FORMAT_VERSION", tensor_files.FORMAT_VERSION + 1)
        model.write(str(file))
    assert "later release" in refusal(tmp_path)
    assert not (tmp_path / "out").exists()
