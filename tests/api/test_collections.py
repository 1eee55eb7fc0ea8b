"""The commands as functions, and the examples in docs/python.md as they are written there."""

import json
import re
import subprocess
import sys
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import ray

from bound3d_ray import api
from bound3d_ray.cluster.resources import Cluster
from bound3d_ray.segmenter import Segmenter
from bound3d_ray.synthetic.furniture import CLASSES
from tests.commands import QUICK, bound3d, names, summary, table

MANUAL = Path(__file__).parents[2] / "docs/python.md"
SCENES = ["filmed", "plain", "site/deep"]


def run_example(heading):
    section = MANUAL.read_text().partition(f"## {heading}\n")[2]
    made = {"__name__": "__main__"}
    exec(re.search(r"```python\n(.*?)```", section, re.S)[1], made)
    return made


def test_the_functions_print_nothing_and_give_what_the_commands_give(
    rooms, clean, monkeypatch, capfd
):
    monkeypatch.chdir(rooms)
    made = run_example("Collections")
    assert capfd.readouterr() == ("", "")
    assert made["summary"].labelled == SCENES
    assert made["summary"].points_by_class == summary(clean)["points_by_class"]
    printed = json.loads(bound3d("evaluate", clean, "--truth", "truth", "--json").out)
    assert made["scores"].miou == printed["miou"]
    assert sorted(path.name for path in (rooms / "exported").glob("*.las")) == [
        "filmed.las",
        "plain.las",
    ]


def test_classes_and_scenes_may_be_lists_and_errors_are_raised(rooms):
    paths, classes = (rooms / "scans", rooms / "clicks", rooms / "out"), CLASSES[::-1]
    done = api.label(*paths, classes=classes, scenes=["PLAIN"])
    assert (done.scenes, list(done.points_by_class)) == (["plain"], list(classes))
    assert api.evaluate(done.out, rooms / "truth", classes=CLASSES).scores.purity > 98
    for wrong, message in (
        ({"settings": {"rays.cuont": 3}}, "did you mean 'rays.count'"),
        ({"scenes": ["attic"]}, "no scene 'attic'"),
        ({"scenes": []}, "empty list"),
    ):
        with pytest.raises(api.UsageError, match=message):
            api.label(*paths, **wrong)


def test_a_small_job_never_imports_ray(generated, tmp_path):
    code = (
        "import sys; from bound3d_ray import api; "
        "scans, clicks, truth, classes, out = sys.argv[1:];"
        "assert api.label(scans, clicks, out, truth=truth, classes=classes).complete;"
        "api.export(out, out + '/ply'); assert not {'ray', 'torch'} & sys.modules.keys()"
    )
    paths = [generated / name for name in ("scans", "clicks", "truth", "classes.txt")]
    subprocess.run([sys.executable, "-c", code, *paths, tmp_path], check=True)


def test_a_dataset_reads_the_labels(clean, tmp_path, monkeypatch):
    (tmp_path / "out").symlink_to(clean)
    monkeypatch.chdir(tmp_path)
    made = run_example("A PyTorch `Dataset`")
    by_size = {len(names(clean, scene)): names(clean, scene) for scene in SCENES}
    for item in made["loader"]:
        given = np.array([*made["loader"].dataset.classes, None])[item["label"]]
        np.testing.assert_array_equal(given, by_size.pop(len(item["coord"])))
    assert not by_size


def test_inside_a_ray_session_every_function_runs_as_tasks(cluster, trained, rooms, clean, capfd):
    out, truth = rooms / "out", rooms / "truth"
    calls = [
        partial(api.label, rooms / "scans", rooms / "clicks", out, classes=CLASSES),
        partial(api.evaluate, out, truth),
        partial(api.export, out, rooms / "there"),
        partial(api.predict, trained[0], rooms / "scans/plain.ply", rooms / "predicted"),
    ]
    results = []
    capfd.readouterr()
    for call in calls:
        with mock.patch.object(Cluster, "task", autospec=True, side_effect=Cluster.task) as task:
            results.append(call())
        assert (task.called, results[-1].failures, ray.is_initialized()) == (True, {}, True)
    assert capfd.readouterr() == ("", "")

    here = {"cluster.executor": "local"}
    with mock.patch.object(Cluster, "task", side_effect=AssertionError):
        assert api.evaluate(clean, truth, settings=here) == results[1]
        api.export(clean, rooms / "here", settings=here)
    for scene in SCENES:
        assert table(out, scene) == table(clean, scene)
        assert len({(rooms / way / f"{scene}.ply").read_bytes() for way in ("here", "there")}) == 1


def test_an_export_to_a_local_folder_stays_off_other_machines(cluster, clean, tmp_path):
    with (
        mock.patch("socket.gethostname", return_value="laptop"),
        mock.patch.object(Cluster, "task", side_effect=AssertionError),
    ):
        assert api.export(clean, tmp_path).scenes == SCENES


def test_a_ray_data_job_carries_a_segmenter(cluster, trained, scan, tmp_path, monkeypatch):
    (tmp_path / "arrays").mkdir()
    (tmp_path / "run").symlink_to(trained[0])
    coord, colour = scan[0].coord[::3], scan[0].colour[::3]
    np.savez(tmp_path / "arrays/room.npz", coord=coord, color=colour)
    monkeypatch.chdir(tmp_path)
    [counted] = run_example("A Ray Data job")["counts"]
    here = Segmenter.load("run").predict(coord, colour)
    assert counted["floor"] == np.sum(here.label == here.classes.index("floor")) > 0


def test_a_tracker_gets_the_measures(cluster, sparse, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", (tmp_path / "mlruns").as_uri())
    (tmp_path / "out").symlink_to(sparse)
    (tmp_path / "config.yaml").write_text(
        json.dumps(QUICK | {"training.steps": 10, "relabel.maximum": 1})
    )
    made = run_example("Tracking a training")
    history = partial(made["mlflow"].MlflowClient().get_metric_history, made["tracker"].run)
    scores = made["summary"].training["validation"]["scores"]
    assert [(m.step, m.value) for m in history("validation/miou")] == [
        (s["step"], s["miou"]) for s in scores
    ]
    assert [metric.step for metric in history("loss")] == [2, 4, 6, 8, 10]
