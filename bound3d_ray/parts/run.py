"""The work of `parts run` and `parts predict`, from files to files, in one process."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass

import numpy as np
import torch

from bound3d_ray.cluster.observer import SILENT, Observer
from bound3d_ray.config.loading import Config, dump_config, flatten
from bound3d_ray.errors import InputError, TrainingError, UsageError, naming
from bound3d_ray.formats.label_table import encode_labels
from bound3d_ray.formats.name_lists import Listed, read_classes
from bound3d_ray.formats.scans import Scan, choose_scans
from bound3d_ray.formats.truth import TruthSource, classes_of, find_truth
from bound3d_ray.parts.model import PartModel
from bound3d_ray.parts.scores import PartScores, score_shapes, shape_iou
from bound3d_ray.parts.shapes import Shape, category_among, find_categories, read_shape
from bound3d_ray.parts.trainer import PartTrainer
from bound3d_ray.scene import UNLABELLED, Labels, Origin
from bound3d_ray.store.files import absolute
from bound3d_ray.store.fingerprint import fingerprint
from bound3d_ray.store.label_store import FORMAT_VERSION, LabelStore
from bound3d_ray.store.run_store import RunStore
from bound3d_ray.store.tensor_files import read_tensors, write_tensors
from bound3d_ray.training.network import local_device


class PartRunStore(RunStore):
    command, place, inputs = "parts run", "data.out", "with other shapes"


class PartPredictionStore(LabelStore):
    command = "parts predict"


@dataclass(frozen=True)
class Collection:
    """Shapes that are listed but not yet read, and why some of them could not be."""

    scans: dict[str, Scan]
    truth: Mapping[str, TruthSource]
    failures: dict[str, str]
    notes: list[str]

    @classmethod
    def find(
        cls, root: str, scenes: Listed | None, truth: str | None, config: Config
    ) -> "Collection":
        """Without `truth`, that of a data set's own files."""
        scans, names = choose_scans(root, scenes, config.scans)
        annotated = {name: scan for name, scan in scans.items() if scan.labels}
        return cls(
            scans,
            find_truth(absolute(truth), config.scans) if truth else annotated,
            {},
            names.notes,
        )

    def read(self, classes: list[str]) -> Iterator[tuple[str, Shape]]:
        for name, scan in self.scans.items():
            try:
                yield name, read_shape(scan, self.truth.get(name), classes)
            except InputError as error:
                self.failures[name] = str(error)


def train(
    shapes: Collection,
    classes_file: Listed | None,
    out: str,
    config: Config,
    restart: bool,
    observer: Observer = SILENT,
) -> PartModel:
    """Goes on from the checkpoint in `out`, if there is one."""
    store, device, say = PartRunStore(out), local_device(config.workers, observer.say), observer.say
    resumes = store.resumes(restart)
    listed = read_classes(classes_file) if classes_file else None
    if not (classes := listed or classes_of(shapes.truth.values())):
        raise UsageError("data.classes is needed, to name the parts in the ground truth")
    known = _annotated(shapes, classes)
    torch.manual_seed(config.seed)
    model = PartModel(config.model, config.parts, classes, find_categories(known, classes))
    model.network.to(device)
    trainer, done = PartTrainer(model, config.seed), 0
    shaping = {"seed": config.seed, "model": asdict(config.model), "parts": asdict(config.parts)}
    read = [(scan.identity(), shapes.truth.get(name)) for name, scan in shapes.scans.items()]
    described, shapes_key = (
        dict(flatten(shaping)),
        fingerprint(classes, read, sorted(shapes.failures)),
    )
    if resumes:
        state, stored = read_tensors(store.checkpoint)
        before = stored["run"] | {"inputs": stored["run"]["shapes"]}
        store.check_same(before, {**described, "inputs": shapes_key})
        trainer.restore(state)
        done = stored["epochs"]
    store.open_for_writing(classes, True, dump_config(config))
    if not resumes:
        store.clear()
    say(f"Training on {len(known)} shape(s) of {len(model.categories)} kind(s), from epoch {done}")
    for epoch in range(done, config.parts.epochs):
        if not math.isfinite(loss := trainer.epoch(known, epoch)):
            raise TrainingError(f"diverged in epoch {epoch + 1}; lower parts.learning_rate")
        say(f"Epoch {epoch + 1}/{config.parts.epochs}: loss {loss:.3g}")
        progress = {"run": described | {"shapes": shapes_key}, "epochs": epoch + 1}
        write_tensors(store.checkpoint, trainer.state(), progress, store.fence.write)
    model.write(store.model, store.fence.write)
    say(f"Model: {store.model}")
    return model


def _annotated(shapes: Collection, classes: list[str]) -> list[Shape]:
    known = []
    for name, shape in shapes.read(classes):
        if not shape.is_annotated():
            shapes.failures[name] = f"{shapes.scans[name].path}: no ground truth; see data.truth"
        else:
            known.append(shape)
    if not known:
        raise InputError(f"no shape can be trained on: {next(iter(shapes.failures.values()))}")
    return known


def predict(model: PartModel, shapes: Collection, out: str, config: Config) -> PartScores | None:
    """Writes each shape's labels, and scores those that have ground truth."""
    store, ious = PartPredictionStore(out), []
    model.network.to(local_device(config.workers, SILENT.say))
    store.open_for_writing(model.classes, True, dump_config(config))
    for name, shape in shapes.read(model.classes):
        try:
            with naming(shapes.scans[name].path):
                category = category_among(model.categories, shape)
        except InputError as error:
            shapes.failures[name] = str(error)
            continue
        label, confidence = model.predict(shape)
        origin = np.where(label == UNLABELLED, Origin.NONE, Origin.NETWORK)
        unmeasured = np.zeros(len(label), np.uint8), np.full(len(label), np.nan, np.float32)
        labels = Labels(label, confidence, origin, *unmeasured, [])
        table = encode_labels(shape.cloud, labels, model.classes, FORMAT_VERSION)
        store.fence.write(store.path("labels", name), table)
        if shape.is_annotated():
            given = label[shape.usable]
            ious.append((category, shape_iou(shape.part, given, model.categories[category])))
    scores = score_shapes(ious) if ious else None
    summary = {"scores": scores and asdict(scores), "failures": shapes.failures}
    store.write_json("summary.json", summary)
    return scores
