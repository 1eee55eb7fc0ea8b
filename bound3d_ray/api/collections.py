"""The commands as functions. They print nothing, and use the caller's Ray session if there is one.

A scene that fails is in the summary's `failures`. What stops a whole command is raised.
Each function imports its own work, so that clouds in memory need none of those libraries.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from os import PathLike, fspath
from typing import TYPE_CHECKING, Any, Literal

from bound3d_ray.cluster.observer import SILENT, Observer
from bound3d_ray.errors import UsageError
from bound3d_ray.method.collection.class_model import ClassModel
from bound3d_ray.pipelines.summary import Evaluation, Exported, Summary

if TYPE_CHECKING:
    from bound3d_ray.config.loading import Choices

Location = str | PathLike[str]  # a path or a URI
Names = Location | Sequence[str]  # a file with one name a line, or the names themselves
Overrides = Mapping[str, Any] | Sequence[str]  # values by key, or `key=value` as for `--set`


def label(
    scans: Location,
    clicks: Location | int,
    out: Location,
    *,
    classes: Names | None = None,
    scenes: Names | None = None,
    truth: Location | None = None,
    keep_removed: bool = False,
    replace: bool = False,
    refit: bool = False,
    model: Location | None = None,
    config: Location | None = None,
    settings: Overrides = (),
    observer: Observer = SILENT,
) -> Summary:
    """Spreads clicks into dense labels. With `truth`, the summary has an `evaluation`.

    With a `model`, the labels start from its predictions, and the clicks correct them.
    """
    from bound3d_ray.pipelines.label import label
    from bound3d_ray.pipelines.labelling.plan import LabelRequest
    from bound3d_ray.pipelines.prediction.predictor import model_settings
    from bound3d_ray.pipelines.selection import Rerun

    choices = _choices(config, settings)
    request = LabelRequest(
        fspath(scans),
        str(clicks) if isinstance(clicks, int) else fspath(clicks),
        fspath(out),
        _names(classes),
        _names(scenes),
        _path(truth),
        Rerun(keep_removed, replace, choices.names_in("scans")),
        refit,
        _path(model),
    )
    return label(request, choices.over(model_settings(request.model)), observer)


def train(
    labels: Location | Sequence[Location],
    out: Location,
    *,
    scenes: Names | None = None,
    validation: float | Names | None = None,
    start_from: Location | None = None,
    workers: int | None = None,
    restart: bool = False,
    callbacks: Sequence[Any] = (),
    config: Location | None = None,
    settings: Overrides = (),
    observer: Observer = SILENT,
) -> Summary:
    """Trains a model on the results of one `label` or several, or resumes the training in `out`.

    `validation` is a share of the scenes, or their names. `callbacks` are
    `ray.train.UserCallback`s.
    """
    from bound3d_ray.pipelines.train import train
    from bound3d_ray.pipelines.training.plan import TrainRequest
    from bound3d_ray.pipelines.training.sources import training_config

    stores = (
        [fspath(labels)]
        if isinstance(labels, str | PathLike)
        else [fspath(store) for store in labels]
    )
    if not stores:
        raise UsageError("an empty list of labels")
    choices = _choices(config, settings)
    if workers is not None:
        choices = type(choices)({**choices.given, "workers.count": (workers, "workers")})
    held_out = validation if isinstance(validation, float | int) else _names(validation)
    request = TrainRequest(
        stores, fspath(out), _names(scenes), held_out, _path(start_from), restart
    )
    return train(request, training_config(stores, choices, request.earlier), observer, callbacks)


def predict(
    run: Location,
    scans: Location,
    out: Location,
    *,
    scenes: Names | None = None,
    keep_removed: bool = False,
    replace: bool = False,
    config: Location | None = None,
    settings: Overrides = (),
    observer: Observer = SILENT,
) -> Summary:
    """Labels scans that have no clicks. `run` holds the results of `train` or `label`."""
    from bound3d_ray.pipelines.predict import PredictRequest, predict
    from bound3d_ray.pipelines.prediction.predictor import prediction_config
    from bound3d_ray.pipelines.selection import Rerun

    choices = _choices(config, settings)
    rerun = Rerun(keep_removed, replace, choices.names_in("scans"))
    request = PredictRequest(fspath(run), fspath(scans), fspath(out), _names(scenes), rerun)
    return predict(request, prediction_config(request.run, choices), observer)


def evaluate(
    results: Location,
    truth: Location | None = None,
    *,
    classes: Names | None = None,
    scenes: Names | None = None,
    config: Location | None = None,
    settings: Overrides = (),
    observer: Observer = SILENT,
    only: Sequence[str] = (),
) -> Evaluation:
    """Scores labels against `truth`, or else the scans' own. `only` names the classes to score."""
    from bound3d_ray.pipelines.evaluate import evaluate
    from bound3d_ray.scans.remembered import last_reading

    out = fspath(results)
    chosen = _choices(config, settings).over({"scans": asdict(last_reading(out))})
    only = [only] if isinstance(only, str) else only
    return evaluate(out, _path(truth), _names(classes), _names(scenes), chosen, observer, only)


def export(
    results: Location,
    out: Location,
    format: Literal["ply", "las", "laz", "pointcept", "scannet", "mesh", "boxes", "masks"] = "ply",
    *,
    colour: Literal["class", "scan"] | None = None,
    all_frames: bool = False,
    scenes: Names | None = None,
    config: Location | None = None,
    settings: Overrides = (),
    observer: Observer = SILENT,
) -> Exported:
    """Writes labels in another format. By default, only `ply` and `mesh` are coloured by class."""
    from bound3d_ray.pipelines.export import export

    if colour not in (None, "class", "scan"):
        raise UsageError(f"colour is 'class' or 'scan', not {colour!r}")
    by_class = colour == "class" if colour else format in ("ply", "mesh")
    chosen = _choices(config, settings).over()
    paths = fspath(results), format, fspath(out)
    return export(*paths, _names(scenes), by_class, chosen, observer, all_frames)


def load_class_model(labels: Location) -> ClassModel:
    """The one that `label` keeps with its results, for a `PreparedCloud`."""
    from bound3d_ray.store.class_model_file import StoredClassModel
    from bound3d_ray.store.label_store import LabelStore

    return StoredClassModel.needed(LabelStore(fspath(labels))).model


def _choices(config: Location | None, settings: Overrides) -> "Choices":
    from bound3d_ray.config.loading import Choices

    return Choices.read(
        _path(config), overrides=[settings] if isinstance(settings, str) else settings
    )


def _path(location: Location | None) -> str | None:
    return None if location is None else fspath(location)


def _names(names: Names | None) -> str | list[str] | None:
    if names is None or isinstance(names, str | PathLike):
        return _path(names)
    if not len(names):
        raise UsageError("an empty list of classes or scenes; give None for the default")
    return [str(name) for name in names]
