"""`annotate` in a process of its own, clicked in Chromium."""

import contextlib
import csv
import http.client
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

from bound3d_ray.annotation.display import Cut, Display, pick
from bound3d_ray.annotation.run import AnnotateRequest, open_session
from bound3d_ray.annotation.server import private_server
from bound3d_ray.config.loading import Config
from bound3d_ray.formats.ply import encode_cloud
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
def annotating(root):
    command = [sys.executable, "-um", "bound3d_ray", "annotate", root / "scans", "--no-browser"]
    command += ["--clicks", root / "clicks", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, process.stdout.readline().removeprefix("Open ").strip()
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
            page.locator("form input:visible").fill(CLASS)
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
            page.get_by_role("button", name="Next suggestion").click()
            expect(message).to_contain_text("Suggestion 1")
            process.kill()
    (root / "scans/broken.ply").unlink()
    assert list(label_here(root / "scans", root / "clicks", root / "out")[SCENE].labelled) == [
        CLASS
    ]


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
    rank, point = session.next_in_collection()
    assert (rank, session.scene, session.places) == (1, "bare", 20)
    assert session.live.labels.label[point] == -1
