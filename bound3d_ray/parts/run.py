"""The work of `parts run` and `parts predict`, from files to files, in one process."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass

import numpy as np
import torch

from bound3d_ray.cli.terminal import say
from bound3d_ray.config.loading import Config, dump_config, flatten
from bound3d_ray.errors import InputError, TrainingError, UsageError, naming
from bound3d_ray.formats.label_table import encode_labels
from bound3d_ray.formats.name_lists import read_classes
from bound3d_ray.formats.scans import Scan, choose_scans
from bound3d_ray.formats.truth import TruthSource, classes_of, find_truth
from bound3d_ray.parts.model import PartModel
from bound3d_ray.parts.scores import PartScores, score_shapes, shape_iou
from bound3d_ray.parts.shapes import Shape, category_among, find_categories, read_shape
from bound3d_ray.parts.trainer import PartTrainer
from bound3d_ray.scene import UNLABELLED, Labels, Origin
from bound3d_ray.store.files import absolute, list_files
from bound3d_ray.store.label_store import FORMAT_VERSION, LabelStore, fingerprint
from bound3d_ray.store.run_store import RunStore
from bound3d_ray.store.tensor_files import read_tensors, write_tensors

_NEW_RUN = "choose a new data.out, or discard that run with --restart"


class PartRunStore(RunStore):
    command = "parts run"


class PartPredictionStore(LabelStore):
    command = "parts predict"


@dataclass(frozen=True)
class Collection:
    """Shapes that are listed but not yet read, and why some of them could not be."""

    scans: dict[str, Scan]
    truth: Mapping[str, TruthSource]
    failures: dict[str, str]

    @classmethod
    def find(cls, root: str, scenes: str | None, truth: str | None, config: Config) -> "Collection":
        """Without `truth`, that of a data set's own files."""
        scans, names = choose_scans(root, scenes, config.scans)
        for note in names.notes:
            say(f"Note: {note}")
        own = {name: scan for name, scan in scans.items() if scan.labels}
        return cls(scans, find_truth(absolute(truth), config.scans) if truth else own, {})

    def read(self, classes: list[str]) -> Iterator[tuple[str, Shape]]:
        for name, scan in self.scans.items():
            try:
                yield name, read_shape(scan, self.truth.get(name), classes)
            except InputError as error:
                self.failures[name] = str(error)


def train(
    shapes: Collection, classes_file: str | None, out: str, config: Config, restart: bool
) -> PartModel:
    """Goes on from the checkpoint in `out`, if there is one."""
    store, device = PartRunStore(out), device_of(config)
    keeps = store.earlier_run() and not restart
    resumes = keeps and list_files(store.checkpoint)
    if keeps and not resumes and store.has_results():
        raise UsageError(f"{store.root}: holds a model but not its checkpoint; {_NEW_RUN}")
    listed = read_classes(absolute(classes_file)) if classes_file else None
    if not (classes := listed or classes_of(shapes.truth.values())):
        raise UsageError("data.classes is needed, to name the parts in the ground truth")
    known = _annotated(shapes, classes)
    torch.manual_seed(config.seed)
    model = PartModel(config.model, config.parts, classes, find_categories(known, classes))
    model.network.to(device)
    trainer, done = PartTrainer(model, config.seed), 0
    run = {"seed": config.seed, "model": asdict(config.model), "parts": asdict(config.parts)}
    read = [(own.identity(), shapes.truth.get(name)) for name, own in shapes.scans.items()]
    run = dict(flatten(run)) | {"shapes": fingerprint(classes, read, sorted(shapes.failures))}
    if resumes:
        state, stored = read_tensors(store.checkpoint)
        if changed := [key for key in run if stored["run"].get(key) != run[key]]:
            raise UsageError(
                f"{store.root}: holds a run with other {', '.join(changed)}; {_NEW_RUN}"
            )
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
        described = {"run": run, "epochs": epoch + 1}
        write_tensors(store.checkpoint, trainer.state(), described, store.fence.write)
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
    model.network.to(device_of(config))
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
    say(f"Results: {store.root}")
    return scores


def device_of(config: Config) -> torch.device:
    wanted, available = config.workers.device, torch.cuda.is_available()
    if wanted == "cuda" and not available:
        raise UsageError("workers.device=cuda, but PyTorch sees no GPU")
    return torch.device("cuda" if available and wanted != "cpu" else "cpu")
