"""Objects in the label files and their exports, and masks for frames."""

import csv
import json
import shutil

import laspy
import numpy as np
import pytest
from PIL import Image
from plyfile import PlyData

from bound3d_ray.synthetic.furniture import CLASSES
from tests.commands import bound3d, label, names, record, summary, table


def objects(out, scene):
    return table(out, scene)["object"].fill_null(-1).to_numpy()


def true_classes(room, number):
    """By casting each colour pixel's ray into the room itself."""
    view = room.view(number)
    hits = room._look(view.pose, view.colour.shape[1::-1], np.random.default_rng(0))[1]
    classes = np.array([CLASSES.index(thing.name) if thing.name else -1 for thing in room.things])
    return classes[hits.thing].reshape(view.colour.shape[:2])


def test_objects_are_counted_scored_and_exported(clean, generated, tmp_path):
    found, label_of = objects(clean, "plain"), names(clean, "plain")
    assert ((found >= 0) == label_of.astype(bool)).all()
    counts = {name: len(set(found[label_of == name])) for name in record(clean, "plain")["objects"]}
    assert counts == record(clean, "plain")["objects"]
    chairs = sum(record(clean, scene)["objects"]["chair"] for scene in summary(clean)["labelled"])
    assert summary(clean)["objects_by_class"]["chair"] == chairs
    scores = json.loads(bound3d("evaluate", clean, "--truth", generated / "truth", "--json").out)
    assert scores["objects"]["recall"] > 80
    for kind in ("ply", "laz", "pointcept"):
        assert bound3d("export", clean, "--format", kind, "--out", tmp_path / kind).status == 0
    assert (PlyData.read(tmp_path / "ply/plain.ply")["vertex"]["scalar_object"] == found).all()
    assert (laspy.read(tmp_path / "laz/plain.laz")["object"] == found).all()
    assert (np.load(tmp_path / "pointcept/plain/instance.npy") == found).all()


def test_an_object_column_settles_what_is_one_object(rooms):
    assert label(rooms).status == 0
    before, path = objects(rooms / "out", "plain"), rooms / "clicks/plain.csv"
    header, *rows = path.read_text().splitlines()
    rows = [row + (",Set 1", ",set 1")[n % 2] * row.endswith("chair") for n, row in enumerate(rows)]
    path.write_text("\n".join([f"{header},Object", *rows]))
    assert (label(rooms).status, summary(rooms / "out")["labelled"]) == (0, ["plain"])
    after, is_chair = objects(rooms / "out", "plain"), names(rooms / "out", "plain") == "chair"
    assert len(set(after[is_chair])) == 1 < len(set(before[is_chair]))
    assert (after == before)[~is_chair].all()


@pytest.mark.parametrize("every", [False, True])
def test_masks_show_what_each_pixel_shows(clean, room, tmp_path, every):
    ran = bound3d(
        "export", clean, "--format", "masks", "--out", tmp_path, *["--all-frames"] * every
    )
    assert (ran.status, "2 scene(s) have no frames" in ran.out) == (0, True)
    assert (tmp_path / "classes.txt").read_text().split() == list(CLASSES)
    masks = sorted((tmp_path / "filmed/class").iterdir())
    assert len(masks) == (16 if every else record(clean, "filmed")["keyframes"])
    class_of = dict(zip(objects(clean, "filmed") + 1, names(clean, "filmed"), strict=True))
    for path in masks[::3]:
        found, truth = (
            np.array(Image.open(path)).astype(int) - 1,
            true_classes(room, int(path.stem)),
        )
        assert (found >= 0).mean() > 0.7
        assert (found == truth)[(found >= 0) & (truth >= 0)].mean() > 0.95
        numbers = np.array(Image.open(tmp_path / "filmed/object" / path.name))
        for number in np.unique(numbers[found >= 0]):
            assert set(found[numbers == number]) == {CLASSES.index(class_of[number])}


@pytest.mark.parametrize("with_depth", [True, False])
def test_posed_images_give_what_scannets_export_gives(rooms, clean, with_depth):
    scene = rooms / "scans/filmed"
    for file in [
        *scene.glob("color/*"),
        *scene.glob("pose/*"),
        *[*scene.glob("depth/*")] * with_depth,
    ]:
        file.rename(scene / f"{int(file.stem):05}{file.suffix}")
    (scene / "intrinsic/intrinsic_color.txt").rename(scene / "intrinsic.txt")
    (scene / "intrinsic/intrinsic_depth.txt").rename(scene / "depth_intrinsic.txt")
    for folder in ("color", "pose", "depth", "intrinsic"):
        shutil.rmtree(scene / folder)
    assert label(rooms).status == 0
    assert (
        record(rooms / "out", "filmed")["keyframes"]
        == record(clean, "filmed")["keyframes"] * with_depth
    )
    assert table(rooms / "out", "filmed") == table(clean, "filmed") or not with_depth
    (scene / "cloud.ply").unlink()
    assert ("no depth images" in label(rooms).err) != with_depth


def test_each_clicked_pixel_of_a_real_capture_has_its_class(real_data, tmp_path):
    office = real_data / "office"
    assert label(office, out=tmp_path / "out").status == 0
    assert bound3d("export", tmp_path / "out", "--format", "masks", "--out", tmp_path).status == 0
    classes = (tmp_path / "classes.txt").read_text().splitlines()
    for click in csv.DictReader((office / "clicks/office.csv").read_text().splitlines()):
        mask = np.array(Image.open(tmp_path / f"office/class/{click['view']}.png"))
        assert mask[int(click["v"]), int(click["u"])] - 1 == classes.index(click["label"])
