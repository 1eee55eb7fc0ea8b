"""Runs the product's commands as a user would, and reads what they wrote."""

import contextlib
import io
import json
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
import pyarrow.parquet as pq

from bound3d_ray import cli


class Ran(NamedTuple):
    status: int
    out: str
    err: str


def bound3d(*arguments):
    """In this process, so that it shares the tests' Ray. An uncaught error fails the test."""
    out, err = io.StringIO(), io.StringIO()
    argv = mock.patch("sys.argv", ["bound3d", *map(str, arguments)])
    with argv, contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            cli.main()
        except SystemExit as exit_:
            return Ran(exit_.code, out.getvalue(), err.getvalue())


def label_arguments(root, *more, clicks=None, out=None):
    clicks, out = clicks or f"{root}/clicks", out or f"{root}/out"
    return ["label", f"{root}/scans", "--clicks", clicks, "--out", out, *more]


def label(root, *more, clicks=None, out=None):
    classes = ("--classes", f"{root}/classes.txt")
    return bound3d(*label_arguments(root, *classes, *more, clicks=clicks, out=out))


QUICK = {
    "model.voxel": 0.15,
    "training.steps": 60,
    "loss.class_balance": 0,  # so few steps must go to the large classes
    "training.crop_points": 5000,
    "relabel.maximum": 3,
    "relabel.start": 0.5,
    "relabel.passes": 1,
    "prediction.passes": 2,
    "workers.checkpoint_every": 10,
    "workers.report_every": 10,
}


def train_arguments(labels, run, *more):
    quick = (part for key, value in QUICK.items() for part in ("--set", f"{key}={value}"))
    return ["train", labels, "--out", run, *quick, *more]


def train(labels, run, *more):
    return bound3d(*train_arguments(labels, run, *more))


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def table(out, scene):
    return pq.read_table(Path(out) / "labels" / f"{scene}.parquet")


def names(out, scene):
    return np.array(table(out, scene)["label"].to_pylist())


def summary(out):
    return json.loads((Path(out) / "summary.json").read_text())


def record(out, scene):
    return json.loads((Path(out) / "records" / f"{scene}.json").read_text())
