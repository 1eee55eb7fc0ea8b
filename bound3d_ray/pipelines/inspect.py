"""`inspect`: what `label` would find in scans and clicks. It starts no Ray and writes nothing."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.spatial import KDTree

from bound3d_ray.clicks.files import read_clicks
from bound3d_ray.clicks.kinds import DrawnClicks, GivenClicks, NoClicks, views_in
from bound3d_ray.clicks.on_scan import place_on_scan
from bound3d_ray.clicks.sources import ClickSource
from bound3d_ray.config.loading import Config
from bound3d_ray.errors import Failure, InputError, naming
from bound3d_ray.formats.clouds import suffix_of
from bound3d_ray.formats.layouts import list_scans
from bound3d_ray.formats.name_lists import read_classes
from bound3d_ray.formats.scans import Scan, choose_among, guessed_columns, other_files, scans_in
from bound3d_ray.formats.truth import find_truth
from bound3d_ray.method.geometry.graph import connect
from bound3d_ray.method.geometry.nodes import Nodes
from bound3d_ray.method.stopwatch import Stopwatch
from bound3d_ray.scans.alignment import spread_out
from bound3d_ray.scans.loading import LoadedScan, MisalignedError, ScanLoader
from bound3d_ray.scans.misalignment import Verdict
from bound3d_ray.scans.views import choose_views, find_batch_edges
from bound3d_ray.store.files import absolute, concurrently

_THREADS = 2  # each holds a scan
_SPACING_POINTS = 100_000
_SPACING_CELL = 0.25  # metres


@dataclass
class SceneFindings:
    """Lengths are in metres. What could not be learnt stays None."""

    layout: str
    annotated: bool
    points: int | None = None
    fused: bool = False
    colour: bool = False
    guessed_columns: list[str] | None = None  # of a table that does not name them
    size: list[float] | None = None
    spacing: float | None = None  # median, from a point to its nearest
    noise: float | None = None  # the standard deviation across flat surfaces
    unit: float = 1.0
    up: str = "z"
    frames: int = 0
    keyframes: int = 0
    depth_to_cloud: float | None = None  # median
    seen_through: float | None = None  # share of the points in plain view
    clicks: dict[str, int] = field(default_factory=dict)  # the usable ones, by class
    notes: list[str] = field(default_factory=list)
    problem: str | None = None


@dataclass(frozen=True)
class Findings:
    layouts: dict[str, int]  # scenes of each
    scenes: dict[str, SceneFindings]  # those that were read
    clicks: dict[str, int]  # by class: all in the click files, or those drawn in the scenes read
    failures: dict[str, str]
    notes: list[str]


def inspect(
    root: str,
    clicks: str | None,
    classes: str | None,
    scenes: str | None,
    truth: str | None,
    most: int,
    config: Config,
) -> Findings:
    """Reads `most` of the scenes, evenly spread, and all the click files."""
    listing = list_scans(absolute(root))
    scans, names = choose_among(scans_in(listing, config.scans), scenes)
    source = ClickSource(names, read_classes(classes) if classes else None)
    found = find_truth(absolute(truth), config.scans) if truth else None
    located = source.locate(clicks, scans, found) if clicks else {}
    given = dict(
        zip(located, concurrently(read_clicks, located.values(), clicks or ""), strict=True)
    )
    usable = {
        name: scene_clicks
        for name, scene_clicks in given.items()
        if isinstance(scene_clicks, GivenClicks | DrawnClicks)
    }

    places = np.linspace(0, len(scans) - 1, min(most, len(scans))).round().astype(int)
    chosen = list(map(list(scans).__getitem__, places))
    with ThreadPoolExecutor(_THREADS) as pool:
        read = pool.map(lambda name: _inspect_scene(scans[name], usable.get(name), config), chosen)
        findings = dict(zip(chosen, read, strict=True))

    by_class = Counter(dict.fromkeys(source.classes or (), 0))
    for name, scene_clicks in usable.items():
        if isinstance(scene_clicks, GivenClicks):
            by_class.update(click.label for click in scene_clicks.clicks if click.label)
        elif name in findings:
            by_class.update(findings[name].clicks)
    failures = {
        name: scene_clicks.cause
        for name, scene_clicks in given.items()
        if isinstance(scene_clicks, Failure)
    }
    unclicked = [name for name, scene_clicks in given.items() if isinstance(scene_clicks, NoClicks)]
    failures |= {name: why.cause for name, why in source.misnamed(unclicked).items()}
    failures |= {name: finding.problem for name, finding in findings.items() if finding.problem}
    others = [f"part of no scene: {files}"] if (files := other_files(listing)) else []
    layouts = Counter(map(_layout, scans.values()))
    notes = names.notes + source.notes + others
    if unclicked:
        notes.append(f"{len(unclicked):,} scene(s) have no clicks, such as {unclicked[0]}")
    return Findings(dict(layouts), findings, dict(by_class), dict(sorted(failures.items())), notes)


def _layout(scan: Scan) -> str:
    kind = suffix_of(scan.clouds[0].path)[1:].upper() if scan.clouds else None
    parts = scan.data_set or kind, scan.frame_files.layout if scan.frame_files else None
    return " with ".join(filter(None, parts))


def _inspect_scene(
    scan: Scan, clicks: GivenClicks | DrawnClicks | None, config: Config
) -> SceneFindings:
    finding = SceneFindings(_layout(scan), bool(scan.labels), fused=not scan.clouds)
    try:
        finding.guessed_columns = guessed_columns(scan)
        keyframes, batches = None, []
        if scan.frame_files:
            keyframes = choose_views(scan, config.views, views_in(clicks))
            batch = keyframes.whole()
            finding.frames, finding.keyframes = keyframes.capture.total, len(batch.frames)
            batch = batch if finding.fused else replace(batch, frames=spread_out(batch.frames))
            batches = [find_batch_edges(batch, config.views)]
        loader = ScanLoader(scan, keyframes, batches, config, Stopwatch())
        loaded = loader.load()
        _describe(finding, loaded.verdict, loaded)
        finding.notes = loader.record(loaded).notes
        with naming(scan.path):
            connect(loaded.nodes, config.cloud)  # refuses a scan that is too sparse
        if clicks:
            placed, notes, _ = place_on_scan(clicks, scan.name, loaded, keyframes, config)
            finding.clicks = dict(
                zip(placed.classes, np.bincount(placed.labels).tolist(), strict=True)
            )
            finding.notes += notes
    except InputError as error:
        finding.problem = str(error)
        if isinstance(error, MisalignedError):
            _describe(finding, error.verdict, error.loaded)
    return finding


def _describe(finding: SceneFindings, verdict: Verdict, loaded: LoadedScan | None) -> None:
    if verdict.alignment:
        finding.depth_to_cloud = verdict.alignment.distance
        finding.seen_through = verdict.alignment.seen_through()
    if loaded:
        finding.points, finding.colour = loaded.rows, loaded.cloud.has_colour()
        finding.size, finding.spacing = (
            np.ptp(loaded.nodes.coord, 0).tolist(),
            _spacing(loaded.nodes),
        )
        finding.noise = loaded.nodes.noise
        finding.unit, finding.up = loaded.axes


def _spacing(nodes: Nodes) -> float | None:
    """In some whole cells of a large scan, since thinning it would widen its spacing."""
    cell = np.floor(nodes.coord / _SPACING_CELL).astype(np.int64) @ [73856093, 19349663, 83492791]
    cell %= len(nodes.points) // _SPACING_POINTS + 1
    points = np.unique(nodes.points[nodes.at_points(cell == cell.min(), False)], axis=0)
    if len(points) < 2:
        return None
    return float(np.median(KDTree(points).query(points[:: len(points) // 2000 + 1], 2)[0][:, 1]))
