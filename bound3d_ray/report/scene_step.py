"""One scene, from its stored labels to its pictures and facts."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from bound3d_ray.arrays import Floats, Ints
from bound3d_ray.errors import InputError
from bound3d_ray.formats.truth import TruthSource, read_truth
from bound3d_ray.method.collection.features import describe_patches
from bound3d_ray.method.metrics import cell_of, confusions, object_counts
from bound3d_ray.method.review.click_checks import click_traits, points_at_stake
from bound3d_ray.method.review.suggestions import suggest_clicks
from bound3d_ray.method.unwanted import with_unwanted
from bound3d_ray.render.palette import class_palette, palette_of
from bound3d_ray.render.picture import MOST_MARKED
from bound3d_ray.report.facts import CELLS, FACTS, Mark, SceneFacts, encode_cells, folder_of
from bound3d_ray.report.layers import Layers, draw_edges
from bound3d_ray.scans.same_scan import check_rows, recorded_scan
from bound3d_ray.scans.stored_scene import StoredScene
from bound3d_ray.scene import UNLABELLED
from bound3d_ray.settings import ScanSettings, Settings
from bound3d_ray.store.files import write_bytes
from bound3d_ray.store.label_store import LabelStore
from bound3d_ray.store.records import SceneRecord


@dataclass(frozen=True)
class Reporting:
    """What all of a report's scenes share."""

    store: LabelStore  # only read, so a run that is writing there goes on
    command: str  # that wrote it
    folder: str
    settings: Settings
    reading: ScanSettings
    classes: list[str]  # the store's, in the order of their colours; then the truth's others
    true_classes: list[str]
    true_colours: list[int]  # for each, its place in `classes`
    suggestions: int


@dataclass(frozen=True)
class ReportJob:
    record: SceneRecord
    key: str
    truth: TruthSource | None


def report_scene(run: Reporting, job: ReportJob) -> SceneFacts:
    scene = StoredScene(run.store, record := job.record, run.classes, run.settings)
    cloud, (graph, boundaries) = scene.cloud, scene.prepare()
    labels, classes = with_unwanted(scene.labels, run.classes)
    layers, notes, occurring, counted = Layers(graph, boundaries), list(record.notes), [], []
    colour = cloud.colour if cloud.has_colour() else None
    pictures = dict(layers.of_labels(colour, labels, palette_of(classes, run.classes)))
    folder, objects = f"{run.folder}/scenes/{folder_of(record.scene)}", []
    if job.truth:
        label, rows = _as_true(scene, run), slice(record.points)
        check_rows(record, cloud.coord[rows], job.truth, run.reading)
        given = read_truth(job.truth, record.points, run.true_classes)
        truth = np.pad(given.segment, (0, record.samples), constant_values=UNLABELLED)
        pictures |= layers.of_truth(label, truth, class_palette(run.true_colours))
        occurring = [run.classes[run.true_colours[index]] for index in np.unique(truth[truth >= 0])]
        coord, count = record.axes().upright(cloud.coord[rows]), len(run.true_classes)
        cells = confusions(coord, given.segment, label[rows], count).ravel()
        counted = np.column_stack([np.flatnonzero(cells), cells[cells > 0]]).tolist()
        dots = layers.of_cells(cell_of(truth, label, count))
        write_bytes(f"{folder}/{CELLS}", encode_cells(record.scene, dots))
        if given.instance is not None and scene.objects is not None:
            wanted = np.ones(count, np.bool_)
            objects = object_counts(given, label[rows], scene.objects[rows], wanted).tolist()
    try:
        if record.keyframes and (
            edges := draw_edges(recorded_scan(record, run.reading), run.settings.views)
        ):
            pictures["views"] = edges
    except InputError as error:
        notes.append(f"its views cannot be shown: {error}")

    def marks(points: Ints, label: Ints, worth: Ints | Floats, *more: Iterable[str]) -> list[Mark]:
        names = np.array([*classes, ""], object)[label]
        positions = [[float(str(value)) for value in row] for row in cloud.coord[points]]
        return list(map(Mark, names, positions, layers.marks(points), map(round, worth), *more))

    clicks = labels.clicks()[0]
    if len(clicks) > MOST_MARKED:
        notes.append(f"with over {MOST_MARKED} clicks, none is marked or checked")
        clicks = clicks[:0]
    patches = describe_patches(graph, boundaries)
    traits = [row.tobytes().hex() for row in click_traits(graph, boundaries, patches, clicks)]
    true_names = [""] * len(clicks)
    if job.truth:  # any object may be unwanted, so the truth cannot contradict such a click
        named = np.array([*(run.classes[colour] for colour in run.true_colours), ""], object)
        is_unwanted = labels.label[clicks] >= len(run.classes)
        true_names = np.where(is_unwanted, "", named[truth[clicks]]).tolist()
    stakes = points_at_stake(graph, boundaries, patches, clicks)
    places, guess, gain = suggest_clicks(graph, boundaries, labels, run.suggestions)
    is_labelled = labels.label != UNLABELLED
    purity = record.estimated_purity
    right = labels.confidence[is_labelled].sum() if purity is None else purity * is_labelled.sum()
    facts = SceneFacts(
        record.scene,
        job.key,
        list(pictures),
        purity,
        round(1 - float(right) / int(np.count_nonzero(graph.node_of_point >= 0)), 5),
        list(record.labelled.items()),
        notes,
        marks(clicks, labels.label[clicks], stakes, traits, true_names),
        marks(places, guess, gain),
        occurring,
        counted,
        objects,
    )
    for name, picture in pictures.items():
        write_bytes(f"{folder}/{name}.jpg", picture)
    write_bytes(f"{folder}/{FACTS}", facts.encoded())  # last, since it vouches for the pictures
    return facts


def _as_true(scene: StoredScene, run: Reporting) -> Ints:
    """Its labels as indices into the truth's classes."""
    return StoredScene(run.store, scene.record, run.true_classes, run.settings).labels.label
