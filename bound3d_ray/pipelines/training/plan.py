"""Decides what `train` has to do: start, resume, or refuse to mix two runs."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

from bound3d_ray.cluster.reading import reader_for
from bound3d_ray.config.loading import Choices, Config, dump_config, flatten, part_of, stored_config
from bound3d_ray.config.training import LearningSettings
from bound3d_ray.errors import UsageError
from bound3d_ray.formats.name_lists import Listed
from bound3d_ray.formats.scans import SceneNames
from bound3d_ray.pipelines.training.held_out import (
    Validation,
    drawn_for_validation,
    listed_for_validation,
    validation_share,
)
from bound3d_ray.pipelines.training.sources import (
    StoredAt,
    joined_classes,
    labelled_scenes,
    open_sources,
)
from bound3d_ray.store.fingerprint import fingerprint
from bound3d_ray.store.records import SceneRecord
from bound3d_ray.store.run_store import RunStore
from bound3d_ray.training.checkpoint import read_progress
from bound3d_ray.training.network import check_engine
from bound3d_ray.training.progress import Progress, SceneState, Source, Training
from bound3d_ray.training.stored_model import StoredModel, find_model


@dataclass(frozen=True)
class TrainRequest:
    """The command's arguments, as paths or URIs."""

    labels: Sequence[str]
    out: str
    scenes: Listed | None = None
    validation: Validation = None
    earlier: str | None = None
    restart: bool = False


@dataclass(frozen=True)
class TrainingPlan:
    training: Training
    records: dict[str, SceneRecord]  # by the scenes' names in the run
    places: dict[str, StoredAt]
    held_out: list[str]
    incomplete: dict[str, str]  # why scenes that have labels are left out
    notes: list[str]
    earlier: StoredModel | None
    resumed: Progress | None

    def unprepared(self, name: str) -> SceneState:
        (source, stored_as), key = self.places[name], self.records[name].fingerprint
        return SceneState(
            key, False, [], False, 0, source, stored_as if stored_as != name else None
        )


def plan_training(request: TrainRequest, config: Config) -> TrainingPlan:
    sources, store = open_sources(request.labels), RunStore(request.out)
    check_engine((settings := part_of(config, LearningSettings)).model)
    path = find_model(request.earlier) if request.earlier else None
    if any(f"{store.root}/".startswith(f"{source.store.root}/labels/") for source in sources):
        raise UsageError(f"{store.root}: lies among the labels; choose a new --out")
    if path == store.model:
        raise UsageError(f"{store.root}: holds the model to start from; choose a new --out")
    places, notes = labelled_scenes(sources)
    held_out = listed_for_validation(request.validation, places)
    names = [*(SceneNames(places).listed(request.scenes) if request.scenes else places), *held_out]
    records = _whole_records(sources, {name: places[name] for name in names}, config)
    if share := validation_share(request.validation):
        held_out = drawn_for_validation(share, records)
    if not records.keys() - held_out:
        rest = " but those for --validation" * bool(held_out)
        raise UsageError(
            f"{', '.join(s.store.root for s in sources)}: holds no labelled scene{rest}"
        )
    earlier = StoredModel.read(path) if path else None
    classes, listed = joined_classes(sources, earlier.classes if earlier else [])
    more = [sorted(held_out), earlier and earlier.digest()] if held_out or earlier else []
    inputs = fingerprint(classes, {name: r.fingerprint for name, r in records.items()}, *more)

    if resumed := read_progress(store) if store.resumes(request.restart) else None:
        _check_resumable(store, resumed, config, inputs)
    else:
        store.clear()
    store.open_for_writing(classes, listed, dump_config(config), inputs=inputs)
    lacking = {name: places[name] for name in names if name not in records}
    return TrainingPlan(
        Training(sources, store, settings, config.workers, classes, listed, config.pictures, path),
        records,
        places,
        held_out,
        {name: sources[at.source].store.damage(at.name) for name, at in lacking.items()},
        notes,
        earlier,
        resumed,
    )


def _whole_records(
    sources: Sequence[Source], places: dict[str, StoredAt], config: Config
) -> dict[str, SceneRecord]:
    records = dict[str, SceneRecord]()
    for number, (store, _) in enumerate(sources):
        names = {at.name: name for name, at in places.items() if at.source == number}
        found = store.records(names, read_many=reader_for(config))
        records |= {names[stored_as]: record for stored_as, record in found.items()}
    return dict(sorted(records.items()))


def _check_resumable(store: RunStore, resumed: Progress, config: Config, inputs: str) -> None:
    written = Choices.read(f"{store.root}/config.yaml").given  # later settings are no difference
    before = flatten(asdict(part_of(stored_config(store), LearningSettings)))
    store.check_same(
        {key: value for key, value in before if key in written and key != "prediction.passes"}
        | {"inputs": (store.description() or {})["inputs"]},
        dict(flatten(asdict(part_of(config, LearningSettings))), inputs=inputs),
    )
    if config.workers.count not in (None, resumed.workers):
        store.refuse(f"a run with {resumed.workers} worker(s)")
