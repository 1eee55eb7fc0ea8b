"""`annotate` in a process of its own, clicked in Chromium."""

import contextlib
import csv
import http.client
import json
import shutil
import subprocess
import sys
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import urlsplit

import cv2
import numpy as np
import psutil
import pytest
import viser
from playwright.sync_api import expect
from scipy.spatial import KDTree

from bound3d_ray.annotation.advisor import Advice
from bound3d_ray.annotation.display import COLOURINGS, Cut, Display, pick
from bound3d_ray.annotation.run import AnnotateRequest, open_session
from bound3d_ray.annotation.server import private_server
from bound3d_ray.annotation.stage import Stage
from bound3d_ray.config.loading import Config
from bound3d_ray.formats.ply import encode_cloud
from bound3d_ray.method.review.suggestions import Suggestions
from bound3d_ray.render.palette import class_colour, css
from bound3d_ray.scene import Cloud
from bound3d_ray.synthetic.furniture import CLASSES
from tests.browser import chromium, visiting
from tests.in_process import label_here
from tests.rigs import put

SCENE, CLASS = "a <b>*room*", "=<img src=x onerror=alert(1)>"
CANVAS = {"x": 0, "y": 0, "width": 400, "height": 640}
CONNECTS = """([address, protocol]) => new Promise((done) => Object.assign(
    new WebSocket(address, protocol), {onopen: () => done(true), onerror: () => done(false)}))"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture(scope="module")
def coarse(room):
    return room.scan(0.1)


@pytest.fixture
def root(tmp_path, coarse):
    put(tmp_path / f"scans/{SCENE}.ply", encode_cloud(coarse[0]))
    put(tmp_path / "scans/broken.ply", b"ply")
    return tmp_path


@contextlib.contextmanager
def annotating(root, *options):
    command = [sys.executable, "-um", "bound3d_ray", "annotate", root / "scans", "--no-browser"]
    command += ["--clicks", root / "clicks", "--port", "0", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            opening = next(line for line in process.stdout if line.startswith("Open "))
            yield process, opening.removeprefix("Open ").strip()
        finally:
            process.kill()


def blue_pixels(page):
    """The first class is blue."""
    picture = cv2.imdecode(np.frombuffer(page.screenshot(clip=CANVAS), np.uint8), 1).astype(int)
    return np.count_nonzero(picture[..., 0] - picture[..., 2] > 90)


def test_clicks_spread_are_undone_and_outlive_a_crash(browser, root, coarse):
    file, (cloud, truth) = root / f"clicks/{SCENE}.csv", coarse

    def saved():
        return list(csv.reader(file.read_text().splitlines()))[1:]

    with annotating(root) as (process, address):
        listening = {
            connection.laddr.ip for connection in psutil.Process(process.pid).net_connections()
        }
        assert listening == {"127.0.0.1"}
        with visiting(browser, address, address.rstrip("/"), (800, 640)) as page:
            message, count = page.locator("#message"), page.locator("#clicks")
            expect(page.locator("#status")).to_contain_text(SCENE)
            page.locator("form input:visible").first.fill(CLASS)
            page.keyboard.press("Enter")
            expect(page.locator("#status")).to_contain_text(CLASS)
            before = blue_pixels(page)

            page.mouse.click(190, 490)
            expect(message).to_contain_text(f"Saved a click on {CLASS}")
            [(*position, name)] = saved()
            distance, point = KDTree(cloud.coord).query(np.array(position, float))
            assert (name, distance < 1e-5) == (f"'{CLASS}", True)
            assert CLASSES[truth.segment[point]] == "floor"  # through the ceiling
            assert any(blue_pixels(page) > before + 2000 for _ in range(20))

            page.get_by_role("button", name="Undo").click()
            expect(count).to_have_text("0 click(s)")
            assert not file.exists()

            page.get_by_label("Hide ceiling").uncheck()
            page.get_by_label("Suggestions").uncheck()
            page.get_by_role("button", name="Undo").click()
            expect(message).to_contain_text("nothing to undo")
            page.mouse.click(205, 300)
            expect(count).to_have_text("1 click(s)")
            assert float(saved()[0][2]) > 2
            page.keyboard.down("Shift")
            page.mouse.click(205, 300)
            page.keyboard.up("Shift")
            expect(count).to_have_text("0 click(s)")
            assert saved() == []

            page.keyboard.press("n")
            expect(message).to_contain_text("broken.ply")
            page.get_by_role("button", name="Previous").click()
            expect(count).to_have_text("0 click(s)")
            page.keyboard.press("z")
            expect(count).to_have_text("1 click(s)")
            page.get_by_role("button", name="Suggestion").click()
            expect(message).to_contain_text("Suggestion 1")
            process.kill()
    (root / "scans/broken.ply").unlink()
    assert list(label_here(root / "scans", root / "clicks", root / "out")[SCENE].labelled) == [
        CLASS
    ]


def new_class(page, name):
    page.locator("form input:visible").first.fill(name)
    page.keyboard.press("Enter")
    expect(page.locator("#chosen")).to_contain_text(name)


def test_mistakes_are_mended_and_progress_outlives_a_restart(browser, root, coarse):
    put(root / "scans/broken.ply", encode_cloud(coarse[0]))
    put(root / "scans/c.ply", encode_cloud(coarse[0]))

    def saved():
        rows = csv.DictReader((root / f"clicks/{SCENE}.csv").read_text().splitlines())
        return [row["label"] for row in rows]

    with (
        annotating(root) as (process, address),
        visiting(browser, address, address.rstrip("/"), (800, 640)) as page,
    ):
        message, press = page.locator("#message"), page.keyboard.press
        for name in ("zebra", "apple"):
            new_class(page, name)
        press("1")
        page.mouse.click(190, 490)
        expect(message).to_contain_text("Saved a click on zebra")
        page.mouse.click(190, 490)
        expect(message).to_contain_text("already a click on zebra")
        page.mouse.move(191, 491)
        expect(page.locator("#pointer")).to_contain_text("zebra")
        press("2")
        page.mouse.click(192, 488)
        expect(message).to_contain_text("from zebra to apple")
        assert saved() == ["apple"]
        press("Control+z")
        expect(message).to_contain_text("Took back")
        assert saved() == ["zebra"]
        press("y")
        expect(message).to_contain_text("Redid")

        press("x")
        page.evaluate(
            "window.busy = setInterval(() => { for (let t = Date.now() + 400; Date.now() < t;); })"
        )
        for number in range(8):
            page.mouse.click(80 + 40 * (number % 4), 330 + 60 * (number // 4))
        page.evaluate("clearInterval(busy)")
        expect(page.locator("#clicks")).to_have_text("9 click(s)")
        assert saved() == ["apple"] + ["none"] * 8

        press("2")
        expect(page.locator("#chosen")).to_contain_text("apple")
        page.locator("form input:visible").last.fill("pear")
        press("Enter")
        expect(message).to_contain_text("Renamed apple to pear in 1 click(s)")
        colours = page.locator("#status > div").first.inner_html()
        press("m")
        expect(page.locator("#done")).to_have_text("1 done")
        press("u")
        expect(page.locator("#status")).to_contain_text("broken.csv")
        expect(page.locator("#clicks")).to_have_text("0 click(s)")
        process.kill()
        expect(page.locator("#stopped")).to_be_visible()
    session = open_session(AnnotateRequest(f"{root}/scans", f"{root}/clicks"), Config())
    assert (session.scene, session.progress.done) == ("broken", [SCENE])
    assert session.classes == ["zebra", "pear"]
    label_here(root / "scans", root / "clicks", root / "out")
    assert json.loads((root / "out/run.json").read_text())["classes"] == session.classes
    assert all(css(class_colour(number)) in colours for number in (0, 1))


def test_a_new_room_opens_labelled_and_doubts_and_clicks_are_led_to(browser, rooms):
    path, out = rooms / "clicks/plain.csv", rooms / "out"
    path.write_text(path.read_text().replace("floor", "table"))
    shutil.copy(rooms / "scans/site/deep.ply", rooms / "scans/anew.ply")
    label_here(rooms / "scans", rooms / "clicks", out)
    with (
        annotating(rooms, "--labels", out, "--classes", rooms / "classes.txt") as (_, address),
        visiting(browser, address, address.rstrip("/"), (800, 900)) as page,
    ):
        message = page.locator("#message")
        expect(message).to_contain_text("The model has labelled this scene")
        assert float(page.locator("#coverage").inner_text().partition("%")[0]) > 30
        page.keyboard.press("f")
        expect(message).to_contain_text("in plain is table, but looks like floor")
        page.keyboard.press(str(CLASSES.index("floor") + 1))
        page.get_by_role("button", name="Give it the class").click()
        expect(message).to_contain_text("from table to floor")
        page.get_by_role("button", name="Delete").click()
        expect(message).to_contain_text("Removed a click on floor")


def test_a_mark_is_hidden_with_its_point_and_else_is_what_a_click_hits(root, coarse):
    session = open_session(AnnotateRequest(f"{root}/scans", f"{root}/clicks"), Config())
    session.open(SCENE)
    display, points = Display(session.live), session.live.graph.points
    rows = (np.flatnonzero(coarse[1].segment == CLASSES.index(n)) for n in ("floor", "ceiling"))
    floor, ceiling = (int(found[len(found) // 2]) for found in rows)
    advice = Advice(None, Suggestions(np.array([floor]), None, None), {ceiling: "wall"})
    with private_server(0) as (server, _):
        (stage := Stage(server)).overlook(display)
        stage.camera = stage.camera._replace(axes=np.diag([1, -1, -1]))
        for cut, marked in (Cut(), [floor]), (Cut(False, False), [floor, ceiling]):
            stage.annotate(display, advice, cut)
            stage.draw(display, cut, COLOURINGS[0], 1, session.palette([]))
            eye = stage.camera.position
            assert [stage.drawn.mark_on(eye, points[p] - eye) for p in stage.drawn.marks] == marked


def test_no_other_page_gets_in(browser, tmp_path):
    (tmp_path / "index.html").write_text("<p>Another site")
    other = ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    )
    Thread(target=other.serve_forever, daemon=True).start()
    with private_server(0) as (server, address), contextlib.closing(browser.new_page()) as page:
        socket, protocol = address.replace("http", "ws", 1), f"viser-v{viser.__version__}"
        bare = f"ws://{urlsplit(address).netloc}/"
        page.goto(f"http://127.0.0.1:{other.server_port}/")
        other.shutdown()
        assert not page.evaluate(CONNECTS, [socket, protocol])
        assert not page.evaluate(CONNECTS, [bare, protocol])

        assert page.goto(bare.replace("ws", "http", 1)).status == 403  # now of the same origin
        assert not page.evaluate(CONNECTS, [bare, protocol])
        assert page.evaluate(CONNECTS, [socket, protocol])
        with contextlib.closing(
            http.client.HTTPConnection("127.0.0.1", server.get_port())
        ) as client:
            client.request("GET", urlsplit(address).path)
            assert (
                "frame-ancestors 'none'" in client.getresponse().headers["Content-Security-Policy"]
            )


def test_a_ray_takes_the_nearest_point_of_the_first_surface():
    near = [[x, y, 1] for x in (-0.04, 0.02, 0.3) for y in (0.01, 0.05)]
    points = np.array([[0, 0, -1], [0, 0, 3], *near], np.float32)
    ahead = np.array([0.0, 0, 2])
    assert points[pick(points, np.zeros(3), ahead, 0.1)].tolist() == pytest.approx([0.02, 0.01, 1])
    assert pick(points, np.array([2.0, 0, 0]), ahead, 0.1) is None


def test_clicks_are_saved_in_the_scans_own_units_and_axes(tmp_path, coarse):
    cloud, truth = coarse
    turned = cloud.coord[:, [1, 2, 0]].astype(float) * 1000 + 5e8
    put(tmp_path / "scans/room.ply", encode_cloud(Cloud(turned, cloud.colour)))
    config = Config(scans=type(Config().scans)(units="mm", up="y"))
    session = open_session(AnnotateRequest(f"{tmp_path}/scans", f"{tmp_path}/clicks"), config)
    session.open("room")
    session.click(session.live, 123, "thing")
    [(*position, _)] = list(csv.reader((tmp_path / "clicks/room.csv").read_text().split()))[1:]
    assert [float(cell) for cell in position] == turned[123].tolist()
    assert session.live.placed.points.tolist() == [123]

    display = Display(session.live)
    shown = display.visible(display.rows, Cut(walls=False), np.array([0, 0, 20.0]))
    assert shown[truth.segment == CLASSES.index("ceiling")].mean() < 0.01
    assert shown[truth.segment == CLASSES.index("floor")].all()

    points, camera = session.live.graph.points, np.array([0, 0, 20.0])
    for target in np.flatnonzero(truth.segment == CLASSES.index("floor"))[::200]:
        rows = np.flatnonzero(display.visible(display.rows, Cut(False, target=target), camera))
        assert rows[pick(points[rows], camera, points[target] - camera, 0.1)] == target


def test_the_collections_best_places_lead_across_scenes(tmp_path, coarse):
    cloud, truth = coarse
    firsts = np.unique(truth.instance, return_index=True)[1]
    for scene, points in (("done", firsts), ("bare", firsts[:2])):
        put(tmp_path / f"scans/{scene}.ply", encode_cloud(cloud))
        rows = "".join(f"{point},{CLASSES[truth.segment[point]]}\n" for point in points)
        put(tmp_path / f"clicks/{scene}.csv", f"index,label\n{rows}".encode())
    places = [f"{tmp_path}/{name}" for name in ("scans", "clicks", "out")]
    label_here(*places)
    session = open_session(AnnotateRequest(*places[:2], labels=places[2]), Config())
    session.open("done")
    rank, place = next(session.advisor.ranking)
    point = session.go_to(place)
    assert (rank, session.scene, session.advisor.places) == (1, "bare", 20)
    assert session.live.labels.label[point] == -1
