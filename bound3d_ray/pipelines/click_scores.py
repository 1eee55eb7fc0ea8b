"""Clicks as ground truth: each is one annotated point."""

import re

import numpy as np

from bound3d_ray.clicks.files import read_clicks
from bound3d_ray.clicks.kinds import GivenClicks, views_in
from bound3d_ray.clicks.on_scan import place_on_scan
from bound3d_ray.clicks.sources import ClickSource
from bound3d_ray.errors import Failure, InputError
from bound3d_ray.formats import clouds
from bound3d_ray.formats.click_table import NoClicksError, read_rows
from bound3d_ray.formats.scene_names import SceneNames
from bound3d_ray.method.metrics import Counts, confusion
from bound3d_ray.scans.loading import LoadedScan
from bound3d_ray.scans.misalignment import Verdict
from bound3d_ray.scans.same_scan import recorded_scan
from bound3d_ray.scans.stored_scene import StoredScene
from bound3d_ray.scans.views import choose_views
from bound3d_ray.scene import Origin, class_key
from bound3d_ray.settings import ScanSettings, Settings
from bound3d_ray.store.files import concurrently, list_files
from bound3d_ray.store.label_store import LabelStore
from bound3d_ray.store.records import SceneRecord

_TRIED, _LARGEST_TABLE = 5, 1 << 26  # files, and bytes


def holds_clicks(root: str) -> bool:
    """Whether it is all text, and its first table names classes. A labelled scan numbers them."""
    files = sorted(list_files(root).values())
    if any(clouds.is_cloud(f.path) and not clouds.is_text(f.path) for f in files):
        return False
    for file in sorted(files, key=lambda file: clouds.suffix_of(file.path) != ".csv")[:_TRIED]:
        try:
            rows = read_rows(file.path) if file.size < _LARGEST_TABLE else []
        except NoClicksError:
            continue
        except InputError:
            return False
        return any(re.search(r"[^-+.\d]", row.cells["label"]) for row in rows)
    return False


def find_clicks(
    root: str, names: SceneNames, chosen: list[str], classes: list[str] | None
) -> dict[str, GivenClicks | Failure]:
    """Of those scenes that have any."""
    located = ClickSource(names, classes).in_files(root, list_files(root), chosen)
    found = zip(located, concurrently(read_clicks, located.values(), root), strict=True)
    return {name: got for name, got in found if isinstance(got, GivenClicks | Failure)}


def count_clicks(
    store: LabelStore,
    classes: list[str],
    settings: Settings,
    scene: str,
    record: SceneRecord | None,
    clicks: GivenClicks,
) -> Counts:
    """With nothing at boundaries. Clicks that made the labels prove nothing."""
    if not record:
        raise InputError(store.damage(scene))
    stored, views = StoredScene(store, record, classes, settings), None
    if clicked_views := views_in(clicks):
        views = choose_views(recorded_scan(record, ScanSettings()), settings.views, clicked_views)
    loaded = LoadedScan(stored.cloud, record.axes(), stored.nodes(), [], Verdict(), record.samples)
    points, numbers, names = place_on_scan(clicks, scene, loaded, views, settings)[0]
    keys = [class_key(name) for name in classes]
    truth = np.array([keys.index(class_key(name)) for name in names])[numbers]
    labels = stored.labels
    is_new = labels.origin[points] != Origin.CLICK
    counts = confusion(truth[is_new], labels.label[points[is_new]], len(classes))
    return Counts(np.stack([counts, np.zeros_like(counts)]))
