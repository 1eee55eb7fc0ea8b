"""The work of `annotate`."""

import contextlib
import webbrowser
from dataclasses import dataclass
from threading import Thread

from bound3d_ray.annotation.advisor import Advisor
from bound3d_ray.annotation.click_book import ClickBook
from bound3d_ray.annotation.live_scene import LiveScene
from bound3d_ray.annotation.server import Answer, private_server
from bound3d_ray.annotation.session import Session
from bound3d_ray.annotation.viewer import Viewer
from bound3d_ray.clicks.kinds import GivenClicks
from bound3d_ray.cluster.observer import SILENT, Observer
from bound3d_ray.config.loading import Config, part_of
from bound3d_ray.formats.name_lists import read_classes
from bound3d_ray.formats.scans import choose_scans
from bound3d_ray.formats.truth import classes_of
from bound3d_ray.pipelines.prediction.predictor import predictor_beside, spelt_as_listed
from bound3d_ray.settings import Settings
from bound3d_ray.store.class_model_file import StoredClassModel
from bound3d_ray.store.files import absolute
from bound3d_ray.threads import spare_threads, using_threads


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
    reported, records, usual, stored = {}, {}, classes_of(scans.values()) or [], None
    if request.labels:
        from bound3d_ray.report.plan import ReportRequest
        from bound3d_ray.report.run import report

        plan = report(ReportRequest(request.labels).as_last_made(), config, observer)
        reported, records, usual = plan.facts, plan.records, plan.run.classes
        stored = StoredClassModel.read(plan.run.store)
    predictor = predictor_beside(request.model, config) if request.model else None
    if predictor:
        spelt_as_listed(predictor, listed, request.model)
        usual = predictor.classes
    model, settings = stored.model if stored else None, part_of(config, Settings)

    def opener(scene: str, clicks: GivenClicks) -> LiveScene:
        return LiveScene(scans[scene], clicks, settings, model, predictor)

    advisor = Advisor({scene: facts for scene, facts in reported.items() if scene in scans})
    session = Session(list(scans), book, opener, advisor, listed, usual)
    session.known_coverage = {
        n: 100 * sum(r.labelled.values()) / r.points for n, r in records.items()
    }
    return session


def annotate(
    request: AnnotateRequest, config: Config, port: int, browser: bool, observer: Observer
) -> None:
    session = open_session(request, config, observer)
    answers: dict[str, Answer] = {}
    with private_server(port, answers) as (server, address), contextlib.suppress(KeyboardInterrupt):
        viewer = Viewer(server, session)
        answers["pointer"] = viewer.under_pointer
        observer.say(f"Open {address}\nClicks go to {absolute(request.clicks)}. Ctrl-C stops.")
        if browser:  # some browsers return only when they are closed
            Thread(target=webbrowser.open, args=[address], daemon=True).start()
        with using_threads(spare_threads(config.cluster.cpus)):
            viewer.run()
