"""The work of `annotate`."""

import contextlib
import webbrowser
from dataclasses import dataclass
from threading import Thread

from bound3d_ray.annotation.click_book import ClickBook
from bound3d_ray.annotation.server import private_server
from bound3d_ray.annotation.session import Session
from bound3d_ray.annotation.viewer import Viewer
from bound3d_ray.cluster.observer import SILENT, Observer
from bound3d_ray.config.loading import Config, part_of
from bound3d_ray.formats.name_lists import read_classes
from bound3d_ray.formats.scans import choose_scans
from bound3d_ray.formats.truth import classes_of
from bound3d_ray.pipelines.prediction.predictor import predictor_beside, spelt_as_listed
from bound3d_ray.scene import NONE, class_key
from bound3d_ray.settings import Settings
from bound3d_ray.store.class_model_file import StoredClassModel
from bound3d_ray.store.files import absolute


@dataclass(frozen=True)
class AnnotateRequest:
    """The command's arguments, as paths or URIs."""

    scans: str
    clicks: str
    classes: str | None = None
    scenes: str | None = None
    labels: str | None = None
    model: str | None = None


def open_session(request: AnnotateRequest, config: Config, observer: Observer = SILENT) -> Session:
    scans, names = choose_scans(request.scans, request.scenes, config.scans)
    listed = read_classes(request.classes) if request.classes else None
    book = ClickBook(request.clicks, scans, names, listed)
    reported, usual, stored = {}, classes_of(scans.values()) or [], None
    if request.labels:
        from bound3d_ray.report.plan import ReportRequest
        from bound3d_ray.report.run import report

        plan = report(ReportRequest(request.labels).as_last_made(), config, observer)
        reported, usual = plan.facts, plan.run.classes
        stored = StoredClassModel.read(plan.run.store)
    predictor = predictor_beside(request.model, config) if request.model else None
    if predictor:
        spelt_as_listed(predictor, listed, request.model)
        usual = predictor.classes
    classes = listed or usual + sorted(book.clicked_classes() - set(map(class_key, usual)))
    if listed and NONE not in map(class_key, listed):
        classes = [*listed, NONE]
    model = stored.model if stored else None
    return Session(scans, book, classes, part_of(config, Settings), reported, model, predictor)


def annotate(
    request: AnnotateRequest, config: Config, port: int, browser: bool, observer: Observer
) -> None:
    session = open_session(request, config, observer)
    with private_server(port) as (server, address), contextlib.suppress(KeyboardInterrupt):
        viewer = Viewer(server, session, takes_classes=not request.classes)
        observer.say(f"Open {address}\nClicks go to {absolute(request.clicks)}. Ctrl-C stops.")
        if browser:  # some browsers return only when they are closed
            Thread(target=webbrowser.open, args=[address], daemon=True).start()
        viewer.run()
