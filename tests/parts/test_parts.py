"""Part segmentation, on generated shapes in ShapeNet-Part's layout."""

import json
import shutil
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from typer.testing import CliRunner

from bound3d_ray.cli import app
from bound3d_ray.config.loading import load_config
from bound3d_ray.errors import UsageError
from bound3d_ray.parts.scores import score_shapes, shape_iou
from bound3d_ray.parts.trainer import PartTrainer

RECIPE = str(Path(__file__).parents[2] / "configs/parts-shapenet.yaml")
BAG, CAP, TABLE = "02773838", "02954340", "04379243"
SHORT = "model.backbone=bagnet", "parts={epochs: 10, batch: 2, learning_rate: 0.01, voxel: 0.1}"


def write_ball(file, seed, above, below):
    coord = np.random.default_rng(seed).normal(size=(150, 3))
    coord /= np.linalg.norm(coord, axis=1, keepdims=True)
    file.parent.mkdir(parents=True, exist_ok=True)
    np.savetxt(file, np.column_stack([coord / 3, coord, np.where(coord[:, 1] > 0, above, below)]))


@pytest.fixture(scope="module")
def shapes(tmp_path_factory):
    """Bags and caps are the same balls, whose first part is a bag's top but a cap's bottom."""
    root = tmp_path_factory.mktemp("shapenet")
    (root / "train_test_split").mkdir()
    for split, numbers in {"train": range(3), "test": [3]}.items():
        names = [f"shape_data/{synset}/s{n}" for synset in (BAG, CAP) for n in numbers]
        (root / f"train_test_split/shuffled_{split}_file_list.json").write_text(json.dumps(names))
    for n in range(4):
        write_ball(root / BAG / f"s{n}.txt", n, 4, 5)
        write_ball(root / CAP / f"s{n}.txt", n, 7, 6)
    return root


def parts(*arguments):
    return CliRunner().invoke(app, ["parts", *map(str, arguments)], catch_exceptions=False)


def run(shapes, out, *more):
    overrides = f"data.root={shapes}", f"data.out={out}", *SHORT, *more
    return parts(
        "run", RECIPE, *(word if word[0] == "-" else f"--set={word}" for word in overrides)
    )


@pytest.fixture(scope="module")
def parts_run(shapes, tmp_path_factory):
    out = tmp_path_factory.mktemp("parts")
    result = run(shapes, out)
    assert result.exit_code == 0
    return out, result.stdout


def test_a_shape_is_scored_over_its_own_parts_and_an_absent_one_counts_as_right():
    truth, label = np.array([4, 4, 5, 5, -1]), np.array([4, 5, 5, 5, 6])
    assert shape_iou(truth, label, [4, 5, 6]) == pytest.approx((1 / 2 + 2 / 3 + 1) / 3)
    assert shape_iou(truth[:2], np.array([4, 6]), [4, 5, 6]) == pytest.approx((1 / 2 + 1 + 0) / 3)


def test_instance_miou_weighs_shapes_and_class_miou_categories():
    scores = score_shapes([("cap", 0.2), ("bag", 0.9), ("cap", 0.4)])
    assert (scores.shapes, scores.instance_miou, scores.class_miou) == (3, 50, 60)
    assert scores.categories == {"bag": 90, "cap": 30}


def test_the_recipe_halves_its_rate_down_to_the_floor():
    recipe = load_config(RECIPE).parts
    rates = [recipe.rate(epoch) for epoch in (0, 39, 40, 279, recipe.epochs - 1)]
    assert rates == pytest.approx([1e-3, 1e-3, 5e-4, 1e-3 / 64, 1e-5])


def test_the_category_decides_the_parts_of_one_geometry(shapes, parts_run):
    out, printed = parts_run
    scores = json.loads((out / "predict/summary.json").read_text())["scores"]
    for synset, category in ((BAG, "bag"), (CAP, "cap")):
        rows = np.loadtxt(shapes / synset / "s3.txt")
        table = pq.read_table(out / f"predict/labels/{synset}/s3.parquet").to_pydict()
        assert table["y"] == pytest.approx(rows[:, 1], abs=1e-6)
        label, truth = (
            np.array(table["label"]),
            np.array([f"{category}_{p:.0f}" for p in rows[:, 6]]),
        )
        assert set(label) == set(truth)
        ious = [
            sum((label == p) & (truth == p)) / sum((label == p) | (truth == p)) for p in {*truth}
        ]
        assert scores["categories"][category] == round(100 * np.mean(ious), 1) > 70
    assert f"2 shape(s): instance mIoU {scores['instance_miou']}" in printed


def test_an_interrupted_run_resumes_to_the_same_model(shapes, parts_run, tmp_path, monkeypatch):
    whole = PartTrainer.epoch
    with monkeypatch.context() as patch:
        patch.setattr(PartTrainer, "epoch", lambda *given: whole(*given) if given[2] < 4 else 1 / 0)
        with pytest.raises(ZeroDivisionError):
            run(shapes, tmp_path)
    assert "from epoch 4" in run(shapes, tmp_path).stdout
    models = {
        (folder / "train/model.safetensors").read_bytes() for folder in (tmp_path, parts_run[0])
    }
    assert len(models) == 1
    with pytest.raises(UsageError, match=r"a run with parts\.epochs="):
        run(shapes, tmp_path, "parts.epochs=1")
    (tmp_path / "train/checkpoint.safetensors").unlink()
    with pytest.raises(UsageError, match="results but not their checkpoint"):
        run(shapes, tmp_path)
    assert (
        run(shapes, tmp_path, "parts.epochs=1", "model.backbone=small", "--restart").exit_code == 0
    )


def test_predict_repeats_the_labels_and_names_each_shape_that_fails(shapes, parts_run, tmp_path):
    new, out = tmp_path / "new", tmp_path / "out"
    shutil.copytree(shapes / BAG, new / BAG)
    write_ball(new / TABLE / "table.txt", 0, 47, 48)
    np.savetxt(new / BAG / "dot.txt", [[0, 0, 0, 0, 0, 1, 4]] * 20)
    result = parts("predict", parts_run[0] / "train", new, "--out", out)
    assert result.exit_code == 1
    assert "table.txt: its folder makes it a 'table', but the model knows bag, cap" in result.stderr
    assert "dot.txt: a shape needs at least two distinct" in result.stderr
    assert "4 shape(s)" in result.stdout
    tables = (
        pq.read_table(folder / f"labels/{BAG}/s3.parquet")
        for folder in (out, parts_run[0] / "predict")
    )
    first, second = (table.select(["label", "confidence"]) for table in tables)
    assert first.equals(second)
