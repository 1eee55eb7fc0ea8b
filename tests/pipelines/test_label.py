"""`bound3d label` and `evaluate` on good input of every kind."""

import json
import shutil

import cv2
import numpy as np
import pyarrow as pa
import pytest
from plyfile import PlyData, PlyElement
from scipy.spatial import KDTree

from bound3d_ray.api import PreparedCloud
from bound3d_ray.api.collections import load_class_model
from bound3d_ray.formats.ply import encode_cloud, read_cloud
from bound3d_ray.synthetic.furniture import CLASSES
from tests.commands import bound3d, label, label_arguments, names, record, summary, table

SCENES = ["filmed", "plain", "site/deep"]
SURVEY = np.array([512345.678, 5412345.678, 321.5])


def truth_names(root, scene):
    return np.array([*CLASSES, None])[np.load(root / "truth" / scene / "segment.npy")]


def click_rows(root, scene):
    return [line.split(",") for line in (root / f"clicks/{scene}.csv").read_text().splitlines()[1:]]


def assert_same_labels(out, clean, scenes=SCENES):
    for scene in scenes:
        np.testing.assert_array_equal(names(out, scene), names(clean, scene))


def test_rows_are_the_inputs_points_with_the_apis_labels(generated, clean):
    cloud, rows = read_cloud(f"{generated}/scans/plain.ply"), click_rows(generated, "plain")
    result = PreparedCloud(*cloud, model=load_class_model(clean), scene="plain").label(
        [list(map(float, r[:3])) for r in rows], [r[3] for r in rows]
    )
    written = table(clean, "plain")
    assert written["x"].type == pa.float32()
    assert pa.types.is_dictionary(written["label"].type)
    np.testing.assert_array_equal(np.column_stack([written[axis] for axis in "xyz"]), cloud.coord)
    np.testing.assert_array_equal(
        names(clean, "plain"), np.array([*result.classes, None])[result.label]
    )
    np.testing.assert_array_equal(written["confidence"], result.confidence)
    assert written["origin"].to_pylist().count("click") == len(rows)
    assert written["origin"].null_count == written["label"].null_count


def test_the_summary_and_pictures_describe_the_run(clean):
    said = summary(clean)
    assert said["labelled"] == SCENES
    assert said["points_by_class"]["sofa"] == sum((names(clean, s) == "sofa").sum() for s in SCENES)
    assert said["arrival_rates"] == {
        scene: record(clean, scene)["arrival_rates"] for scene in SCENES
    }
    assert all(len(rates) > 1 for rates in said["arrival_rates"].values())
    assert {"read", "views", "graph", "boundaries", "propagation", "objects", "write"} == said[
        "seconds_by_stage"
    ].keys()
    picture = cv2.imread(str(clean / "pictures/site/deep.png")).astype(int)
    assert (np.ptp(picture, axis=2) > 40).mean() > 0.2


def test_evaluate_agrees_with_a_direct_count(generated, clean):
    ran = bound3d("evaluate", clean, "--truth", generated / "truth", "--json")
    scores = json.loads(ran.out)
    given = np.concatenate([names(clean, scene) for scene in SCENES])
    truth = np.concatenate([truth_names(generated, scene) for scene in SCENES])
    judged = np.isin(given, CLASSES) & np.isin(truth, CLASSES)
    assert (ran.status, scores["scenes"]) == (0, 3)
    assert scores["coverage"] == round(100 * judged.sum() / np.isin(truth, CLASSES).sum(), 1) > 85
    assert scores["purity"] == round(100 * (given == truth)[judged].mean(), 1) > 98
    assert (
        f"mIoU {scores['miou']}" in bound3d("evaluate", clean, "--truth", generated / "truth").out
    )


def test_spreadsheet_files_give_the_same_labels_with_or_without_classes(rooms, clean):
    for path in (rooms / "clicks").rglob("*.csv"):
        text = path.read_text().replace(",", ";").replace(".", ",").upper()
        path.write_text(f"\ufeffMy clicks;;;\n\n{text};;;\n", newline="\r\n")
    assert label(rooms).status == 0
    assert_same_labels(rooms / "out", clean)
    assert bound3d(*label_arguments(rooms, out=rooms / "unlisted")).status == 0
    assert_same_labels(rooms / "unlisted", clean)


def test_one_table_of_indices_gives_the_same_labels(rooms, clean):
    rows = [
        f"{scene},{index},{names(clean, scene)[index]}\n"
        for scene in SCENES
        for index, origin in enumerate(table(clean, scene)["origin"].to_pylist())
        if origin == "click"
    ]
    (rooms / "all.csv").write_text("".join(["scene,index,label\n", *rows[::-1], "attic,1,wall\n"]))
    ran = label(rooms, clicks=rooms / "all.csv")
    assert ran.status == 0
    assert "'attic'" in ran.out
    assert_same_labels(rooms / "out", clean)


def test_survey_coordinates_give_the_same_labels(rooms, clean):
    for path in (rooms / "scans").rglob("*.ply"):
        cloud = read_cloud(str(path))
        path.write_bytes(encode_cloud(cloud._replace(coord=cloud.coord + SURVEY)))
    for path in (rooms / "scans/filmed/pose").iterdir():
        pose = np.loadtxt(path)
        pose[:3, 3] += SURVEY
        np.savetxt(path, pose, "%.6f")
    for scene in SCENES:
        rows = [[*(np.array(r[:3], float) + SURVEY), r[3]] for r in click_rows(rooms, scene)]
        lines = ["x,y,z,label", *(",".join(map(str, row)) for row in rows)]
        (rooms / f"clicks/{scene}.csv").write_text("\n".join(lines))
    assert label(rooms).status == 0
    assert_same_labels(rooms / "out", clean)
    np.testing.assert_array_equal(
        table(rooms / "out", "plain")["y"], read_cloud(f"{rooms}/scans/plain.ply").coord[:, 1]
    )


def test_frames_alone_are_fused_and_labelled_from_pixels(rooms, room, scan):
    (rooms / "scans/filmed/cloud.ply").unlink()
    surface, rows = KDTree(scan[0].coord), ["view,u,v,label"]
    true_names = np.array([*CLASSES, None])[scan[1].segment]
    for number in range(16):
        view = room.view(number)
        for u, v in [(120, 90), (360, 90), (240, 180), (120, 300), (360, 300)]:
            depth = view.depth[v * 2 // 3, u * 2 // 3] / 1000
            point = view.pose[:3] @ [*view.colour_camera.lift(u, v, depth)[0], 1]
            around = set(true_names[surface.query_ball_point(point, 0.08)])
            rows += [f"{number},{u},{v},{name}" for name in around if name and len(around) == 1]
    (rooms / "clicks/filmed.csv").write_text("\n".join(rows))
    assert label(rooms).status == 0

    written, given = table(rooms / "out", "filmed"), names(rooms / "out", "filmed")
    distance, nearest = surface.query(np.column_stack([written[axis] for axis in "xyz"]))
    assert (distance < 0.05).mean() > 0.97
    assert np.isin(given, CLASSES).mean() > 0.7
    assert (given == true_names[nearest])[np.isin(given, CLASSES)].mean() > 0.95

    (rooms / "clicks/filmed.csv").write_text("\n".join(rows[:-1]))
    assert label(rooms).status == 0
    assert record(rooms / "out", "filmed")["reused_boundaries"]
    assert table(rooms / "out", "filmed")["x"] == written["x"]


def test_only_keyframes_and_clicked_frames_are_read(rooms):
    """Frames 16 on repeat frame 0's pose, and their images would fail if they were read."""
    frames = rooms / "scans/filmed"
    for number in range(16, 300):
        shutil.copy(frames / "pose/0.txt", frames / f"pose/{number}.txt")
        (frames / f"color/{number}.jpg").touch()
        (frames / f"depth/{number}.png").touch()
    for kind in ("color/{}.jpg", "depth/{}.png"):
        shutil.copy(frames / kind.format(0), frames / kind.format(200))
    (rooms / "clicks/filmed.csv").write_text("view,u,v,label\n200,240,350,floor\n")
    assert label(rooms, "--set", "views.max_keyframes=5").status == 0
    assert record(rooms / "out", "filmed")["keyframes"] == 6


def test_the_budget_all_gives_the_truth(rooms):
    ran = label(rooms, "--truth", rooms / "truth", clicks="all")
    assert "coverage 100.0, purity 100.0, mIoU 100.0, spill 0.0" in ran.out
    np.testing.assert_array_equal(names(rooms / "out", "plain"), truth_names(rooms, "plain"))
    assert (summary(rooms / "out")["estimated_purity"], "Estimated" in ran.out) == (None, False)


def test_a_budget_draws_from_the_scans_own_labels(rooms):
    path, segment = rooms / "scans/plain.ply", np.load(rooms / "truth/plain/segment.npy")
    columns = [*read_cloud(str(path)).coord.T, segment]
    PlyData([PlyElement.describe(np.rec.fromarrays(columns, names="x,y,z,label"), "vertex")]).write(
        path
    )
    (rooms / "scenes.txt").write_text("plain\n")
    assert label(rooms, "--scenes", rooms / "scenes.txt", clicks="20").status == 0
    clicked = np.array(table(rooms / "out", "plain")["origin"].to_pylist()) == "click"
    assert clicked.sum() == 20
    np.testing.assert_array_equal(
        names(rooms / "out", "plain")[clicked], truth_names(rooms, "plain")[clicked]
    )
    assert json.loads(bound3d("evaluate", rooms / "out", "--json").out)["scenes"] == 1


@pytest.mark.parametrize("name", ["[bold]a*b? {x} $(c) :smile:", "salle à manger::2"])
def test_names_stay_text(rooms, name):
    (rooms / "scans/plain.ply").rename(rooms / f"{name}.ply")
    text = (rooms / "clicks/plain.csv").read_text().replace("sofa", "[/red] :smile:")
    (rooms / "one.csv").write_text(text)
    ran = bound3d(
        "label", rooms / f"{name}.ply", "--clicks", rooms / "one.csv", "--out", rooms / name
    )
    assert ran.status == 0
    assert f"last {name}" in ran.err
    assert "[/red] :smile:" in ran.out
    assert "[/red] :smile:" in names(rooms / name, name)
