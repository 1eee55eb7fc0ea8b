"""`run`: labels, trains and predicts in one go, and scores each where there is ground truth."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, replace

from bound3d_ray.cluster.choice import one_session
from bound3d_ray.cluster.observer import Observer
from bound3d_ray.cluster.reading import reader_for
from bound3d_ray.config.loading import Choices, Config, part_of, stored_config
from bound3d_ray.config.training import LearningSettings
from bound3d_ray.formats.scans import choose_among, find_scans
from bound3d_ray.formats.truth import TruthSource, classes_of, find_truth
from bound3d_ray.pipelines.data_section import below_root, data_request
from bound3d_ray.pipelines.evaluate import with_scores
from bound3d_ray.pipelines.label import label
from bound3d_ray.pipelines.labelling.plan import LabelRequest
from bound3d_ray.pipelines.predict import PredictRequest, predict
from bound3d_ray.pipelines.selection import Rerun
from bound3d_ray.pipelines.summary import Summary
from bound3d_ray.pipelines.train import train
from bound3d_ray.pipelines.training.plan import TrainRequest
from bound3d_ray.store.files import absolute
from bound3d_ray.store.label_store import LabelStore
from bound3d_ray.store.run_store import RunStore


def run_all(choices: Choices, observer: Observer, restart: bool, rerun: Rerun) -> Iterator[Summary]:
    config = choices.over()
    data, request = config.data, replace(data_request(config.data), rerun=rerun)
    if _rests_on_old_labels(run := RunStore(f"{data.out}/train"), LabelStore(request.out), restart):
        observer.say(
            "Note: this run keeps the labels that it was trained on; --restart renews both"
        )
        config = choices.over(asdict(part_of(stored_config(run), LearningSettings)))
        request = replace(request, keeps_old_labels=True)
    scenes = below_root(data, data.predict_scenes)
    unseen = PredictRequest(run.root, request.scans, f"{data.out}/predict", scenes, rerun)
    return label_train_predict(request, unseen, config, observer, restart)


def label_train_predict(
    clicked: LabelRequest, unseen: PredictRequest, config: Config, observer: Observer, restart: bool
) -> Iterator[Summary]:
    """Each step's summary. A scene that cannot be labelled is left out of the training."""
    scans = find_scans(absolute(unseen.scans), config.scans, reader_for(config))
    choose_among(scans, unseen.scenes)  # a wrong list must not wait for the training
    truth: Mapping[str, TruthSource] = {name: scan for name, scan in scans.items() if scan.labels}
    if clicked.truth:
        truth = find_truth(absolute(clicked.truth), config.scans)
    elif not (clicked.classes or classes_of(truth.values())):
        truth = {}
    with one_session(config):
        found = scans if clicked.scans == unseen.scans else None
        yield (labelled := label(clicked, config, observer, found, truth))
        request = TrainRequest([clicked.out], unseen.run, labelled.scenes, restart=restart)
        trained = train(request, config, observer)
        yield with_scores(trained, truth, clicked.classes, config, observer)
        predicted = predict(unseen, config, observer, scans)
        yield with_scores(predicted, truth, clicked.classes, config, observer)


def _rests_on_old_labels(run: RunStore, labels: LabelStore, restart: bool) -> bool:
    """Labelling a store from before the scorer anew would leave its checkpoint with no labels."""
    scene = next(iter(labels.listing("records")), None) if run.resumes(restart) else None
    record = labels.record(scene) if scene else None
    return bool(record and not record.judged_by and stored_config(labels).fill.enabled)
