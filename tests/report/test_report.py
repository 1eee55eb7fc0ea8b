"""`report` and `suggest`, with the pages opened in Chromium."""

import csv
import json
import re
import shutil
from collections import Counter
from dataclasses import replace

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect
from plyfile import PlyData
from scipy.spatial import KDTree

from bound3d_ray.config.loading import Config
from bound3d_ray.report.facts import folder_of
from bound3d_ray.report.index import write_index
from bound3d_ray.report.plan import ReportRequest, plan_report
from bound3d_ray.store.label_store import LabelStore
from bound3d_ray.synthetic.furniture import CLASSES
from tests.browser import chromium, visiting
from tests.commands import bound3d, contents, label, names, record, summary

SCENE, CLASS = '=<img src=x onerror=alert(1)>#?%20"', "</script><b>&amp;{{7*7}}"


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture(scope="module")
def root(generated, tmp_path_factory):
    """With awkward names and a broken scan, labelled, and reported with ground truth."""
    root = shutil.copytree(generated, tmp_path_factory.mktemp("report") / "rooms")
    for path in root.glob("*/plain*"):
        path.rename(path.with_stem(SCENE))
    for path in [root / "classes.txt", *root.glob("clicks/**/*.csv")]:
        path.write_text(path.read_text().replace("wall", CLASS))
    (root / "scans/broken.ply").write_text("ply\n<i>")
    shutil.copy(root / "clicks/filmed.csv", root / "clicks/broken.csv")
    assert label(root).status == 1
    before = contents(root / "out")
    ran = bound3d("report", root / "out", "--truth", root / "truth")
    assert ran.status == 0, ran.err
    assert before.items() <= contents(root / "out").items()
    return root


@pytest.fixture
def copy(root, tmp_path):
    return shutil.copytree(root / "out", tmp_path / "out")


def opened(browser, out):
    return visiting(browser, (out / "report/index.html").as_uri(), (out / "report").as_uri())


def column(page, number):
    return page.locator(f"#scenes td:nth-child({number})").all_inner_texts()


def test_the_collection_agrees_with_the_labels_and_with_evaluate(browser, root):
    out = root / "out"
    scores = json.loads(bound3d("evaluate", out, "--truth", root / "truth", "--json").out)
    labels = {scene: names(out, scene) for scene in (SCENE, "filmed", "site/deep")}
    walls = sum(np.sum(scene_labels == CLASS) for scene_labels in labels.values())
    with opened(browser, out) as page:
        expect(page.locator("#classes tr", has_text=CLASS)).to_contain_text(f"{walls:,}")
        expect(page.locator("#scores")).to_contain_text(f"{scores['purity']}%")
        expect(page.locator("#scores")).to_contain_text(f"mIoU {scores['miou']}")
        estimate = summary(out)["estimated_purity"]
        expect(page.locator("#estimate")).to_contain_text("{low} to {high}".format(**estimate))
        expect(page.locator("#failures")).to_contain_text("broken.ply")
        assert page.locator("#arrival circle").count() == 3
        row = page.locator("#confusion tbody tr", has_text=CLASS).locator("td")
        right = sum(
            np.sum((scene_labels == CLASS) & (np.load(root / "truth" / s / "segment.npy") == wall))
            for wall in [CLASSES.index("wall")]
            for s, scene_labels in labels.items()
        )
        assert f"{right:,} points" in row.evaluate_all("cells => cells.map(own => own.title)")

        doubts = [float(cell) for cell in column(page, 2)]
        assert doubts == sorted(doubts, reverse=True)
        page.get_by_role("button", name="Points").click()
        assert column(page, 1) == sorted(labels, key=lambda scene: -len(labels[scene]))
        page.get_by_role("button", name="Points").click()
        assert column(page, 1) == sorted(labels, key=lambda scene: len(labels[scene]))
        page.fill("#filter", "<IMG")
        assert column(page, 1) == [SCENE]
        page.click("#scenes td a")
        expect(page.locator("#scene h1")).to_have_text(SCENE)
        expect(page.locator(".legend:visible")).to_contain_text(CLASS)


def test_a_scene_shows_each_layer_and_its_views(browser, root):
    with opened(browser, root / "out") as page:
        page.locator("#scenes").get_by_role("link", name="filmed").click()
        seen = set()
        for layer in ("colour", "boundaries", "labels", "confidence", "truth", "errors"):
            page.get_by_role("tab", name=layer).click()
            page.locator("#stage img").evaluate("image => image.decode()")
            seen.add(page.locator("#stage img").get_attribute("src"))
        assert len(seen) == 6
        page.locator("#views img").evaluate("image => image.decode()")
        assert page.locator("#stage .click").count() > 5
        assert page.locator("#scene-places tbody tr").count() == 10
        page.uncheck("#with-clicks")
        assert not page.locator("#stage .click").count()
        page.click("#next:enabled, #previous:enabled")
        expect(page.locator("#scene h1")).not_to_have_text("filmed")
        expect(page.locator("#views")).to_be_hidden()
        page.get_by_role("link", name="All scenes").click()
        expect(page.locator("#scenes")).to_be_visible()


def test_a_confusion_cell_leads_to_its_scenes_and_points(browser, root):
    wall = CLASSES.index("wall")
    missed = {
        scene: np.sum(np.equal(names(root / "out", scene), None) & (truth == wall))
        for scene in (SCENE, "filmed", "site/deep")
        for truth in [np.load(root / "truth" / scene / "segment.npy")]
    }
    worst, printed = (
        max(missed, key=missed.get),
        bound3d("evaluate", root / "out", "--truth", root / "truth"),
    )
    with opened(browser, root / "out") as page:
        figures = re.compile(r"\d[\d,]*\.?\d*")
        shown = Counter(figures.findall(page.locator("#truth").inner_text()))
        assert Counter(figures.findall(printed.out)) <= shown
        page.locator("#confusion tbody tr", has_text=CLASS).locator("button").last.click()
        expect(page.locator("#causes li").first).to_have_text(f"{worst}: {missed[worst]:,} points")
        page.locator("#causes a").first.click()
        expect(page.locator("#cell")).to_contain_text(f"{CLASS} with no label")
        expect(page.locator("#dots")).to_have_attribute("d", re.compile("h0"))
        page.go_back()
        expect(page.locator("#causes a").first).to_be_focused()


def test_a_phone_shows_every_click_and_enlarges_and_returns_to_the_row(browser, root):
    with opened(browser, root / "out") as page:
        page.set_viewport_size({"width": 380, "height": 700})
        link = page.locator("#scenes").get_by_role("link", name="filmed")
        assert link.bounding_box()["height"] < 30
        assert page.evaluate("document.documentElement.scrollWidth") == 380
        link.click()
        clicks = record(root / "out", "filmed")["clicks"]
        expect(page.locator("#scene-clicks tbody tr")).to_have_count(clicks)
        assert page.locator("#marks :is(.click, .doubtful)").count() >= clicks
        assert page.evaluate("document.documentElement.scrollWidth") == 380
        page.keyboard.press("e")
        assert page.locator("#stage").bounding_box()["width"] >= 1440
        page.keyboard.press("Escape")
        expect(link).to_be_focused()


def test_failed_and_set_aside_scenes_are_named_and_not_counted(browser, root, tmp_path):
    rooms = shutil.copytree(root, tmp_path / "rooms")
    assert label(rooms).status == 1
    (rooms / "scans/site/deep.ply").unlink()
    (rooms / "clicks/site/deep.csv").unlink()
    (rooms / "clicks/filmed.csv").write_text("x,y,z,label\n0,oops,0,floor\n")
    label(rooms)
    assert bound3d("report", rooms / "out").status == 0
    with opened(browser, rooms / "out") as page:
        expect(page.locator("#failures")).to_contain_text("filmed")
        expect(page.locator("#set-aside")).to_contain_text("site/deep")
        assert column(page, 1) == [SCENE]
        assert set(page.locator("#places td a").all_inner_texts()) == {SCENE}
        points = record(rooms / "out", SCENE)["points"]
        expect(page.locator("#collection .tiles")).to_contain_text(f"{points:,} points")


def test_the_pictures_show_the_floor_and_not_the_ceiling(root):
    page = (root / "out/report/index.html").read_text()
    colours = dict(json.JSONDecoder().raw_decode(page, page.index('{"colours"'))[0]["colours"])
    picture = cv2.imread(f"{root}/out/report/scenes/{folder_of('filmed')}/labels.jpg")
    hue, saturation, _ = cv2.cvtColor(picture, cv2.COLOR_BGR2HSV).astype(int).T

    def share(name):
        colour = np.frombuffer(bytes.fromhex(colours[name][1:]), np.uint8)[None, None]
        wanted = cv2.cvtColor(colour, cv2.COLOR_RGB2HSV)[0, 0].astype(int)
        return np.mean((abs(hue - wanted[0]) < 4) & (abs(saturation - wanted[1]) < 25))

    assert share("floor") > 0.05
    assert share("ceiling") < 0.005


def test_ten_thousand_scenes_stay_light(browser, root, copy):
    plan = plan_report(ReportRequest(str(copy), str(root / "truth")), Config())
    facts, record = plan.facts["filmed"], plan.records["filmed"]
    plan.facts = {
        f"site{n % 7}/room{n}": replace(
            facts, scene=f"site{n % 7}/room{n}", doubt=n / 1e4, clicks=[], confusions=[]
        )
        for n in range(10_000)
    }
    plan.records = dict.fromkeys(plan.facts, record)
    write_index(plan)
    assert (copy / "report/index.html").stat().st_size < 1_000_000
    with opened(browser, copy) as page:
        assert page.locator("*").count() < 1500
        assert column(page, 2)[0] == "100.0"
        page.get_by_role("button", name="Scene", exact=True).click()
        page.click("#later")
        assert column(page, 1)[0] == "site0/room105"
        page.fill("#filter", "room9999")
        assert column(page, 1) == ["site3/room9999"]


def test_only_what_changed_is_drawn_again_and_a_running_job_goes_on(root, copy, tmp_path):
    def report():
        return bound3d("report", copy, "--truth", root / "truth").out

    assert "0 drawn, 3 reused" in report()
    clicks = shutil.copytree(root / "clicks", tmp_path / "clicks")
    rows = (clicks / "site/deep.csv").read_text().splitlines()
    (clicks / "site/deep.csv").write_text("\n".join(rows[:-1]))
    label(root, clicks=clicks, out=copy)
    (copy / "labels/filmed.parquet").unlink()
    (writer := LabelStore(str(copy))).take_over()
    assert "1 drawn, 1 reused" in report()
    writer.fence.check()
    assert not contents(copy / "report/scenes" / folder_of("filmed"))


@pytest.mark.parametrize("has_truth", [False, True])
def test_wrong_clicks_are_listed_by_the_points_at_stake(rooms, has_truth):
    path = rooms / "clicks/plain.csv"
    path.write_text(path.read_text().replace("floor", "table").replace("board", "door"))
    assert label(rooms).status == 0
    assert bound3d("report", rooms / "out", *["--truth", rooms / "truth"] * has_truth).status == 0
    listed = (rooms / "out/report/doubtful-clicks.csv").read_text("utf-8-sig").splitlines()
    rows = [(row["scene"], row["label"], row["resembles"]) for row in csv.DictReader(listed)]
    assert rows[0] == ("plain", "table", "floor")
    assert not has_truth or rows[1:] == [("plain", "door", "board")]


def test_damaged_labels_fail_their_scene_alone(root, copy):
    table = copy / "labels/filmed.parquet"
    table.write_bytes(bytes(table.stat().st_size))
    ran = bound3d("report", copy, "--truth", root / "truth")
    assert ran.status == 1
    assert "2 reused, 2 failed" in ran.out  # with the scene that could not be labelled
    assert "filmed.parquet: damaged" in (copy / "report/index.html").read_text()


def test_a_store_without_a_finished_scene_has_a_page(browser, copy):
    shutil.rmtree(copy / "records")
    assert bound3d("report", copy).status == 0
    with opened(browser, copy) as page:
        expect(page.locator("#failures")).to_contain_text("filmed")
        expect(page.locator("#page")).to_have_text("No scene")


def test_another_programs_folder_is_refused(root, tmp_path):
    (tmp_path / "index.html").write_text("mine")
    ran = bound3d("report", root / "out", "--report", tmp_path)
    assert (ran.status, list(contents(tmp_path).values())) == (2, [b"mine"])
    assert bound3d("report", tmp_path).status == 2


def test_a_training_runs_curves_are_drawn(browser, copy):
    from bound3d_ray.store.run_store import RunStore
    from bound3d_ray.training.journal import Journal
    from bound3d_ray.training.progress import Progress

    # As `train` leaves a store: without boundaries, or an estimate in its records.
    for path in [copy / "labels/filmed.parquet", copy / "labels/site/deep.parquet"]:
        path.unlink()
    shutil.rmtree(copy / "boundaries")
    for path in (copy / "records").rglob("*.json"):
        path.write_text(json.dumps(json.loads(path.read_text()) | {"estimated_purity": None}))
    shutil.rmtree(copy / "report")
    described = json.loads((copy / "run.json").read_text())
    (copy / "run.json").write_text(json.dumps(described | {"command": "train"}))
    journal = Journal(RunStore(str(copy)), lambda _: None)
    for step, loss in ((10, 2.0), (20, 1.0), (30, 0.0)):
        journal.steps(Progress(30, 1, [], {}, {}, step), {"loss": loss})
        journal.save(step)
    assert bound3d("report", copy).status == 0
    with opened(browser, copy) as page:
        expect(page.locator("#curves figcaption")).to_have_text("train: loss")
        line = page.locator("#curves polyline").get_attribute("points")
        assert line == "44.0,10.0 177.0,75.0 310.0,140.0"
        assert not page.locator("#estimate").count()


def test_suggestions_are_filled_in_and_fed_back(root, copy, tmp_path):
    table, clicks = tmp_path / "next.csv", shutil.copytree(root / "clicks", tmp_path / "clicks")
    suggest = ("suggest", copy, "--out", table, "--total", 20)
    assert "0 drawn, 3 reused" in bound3d(*suggest).out  # so the report has kept its truth
    rows = list(csv.DictReader(table.read_text("utf-8-sig").splitlines()))
    gains = [int(row["gain"]) for row in rows]
    assert (len(rows), gains) == (20, sorted(gains, reverse=True))
    assert f"'{SCENE}" in {row["scene"] for row in rows}

    classes = (root / "classes.txt").read_text().splitlines()
    for row in rows:
        scene = row["scene"].removeprefix("'")
        scan = root / "scans" / ("filmed/cloud.ply" if scene == "filmed" else f"{scene}.ply")
        coord = np.column_stack([PlyData.read(scan)["vertex"][axis] for axis in "xyz"])
        distance, point = KDTree(coord).query([float(row[axis]) for axis in "xyz"])
        assert distance < 1e-5
        row["label"] = classes[np.load(root / "truth" / scene / "segment.npy")[point]]
    with table.open("w", newline="") as stream:
        csv.writer(stream).writerows([rows[0].keys(), *(row.values() for row in rows)])
    assert "holds answers" in bound3d(*suggest).err
    assert "Added 20 " in bound3d("add-clicks", root / "scans", table, "--clicks", clicks).out
    label(root, clicks=clicks, out=copy)
    scenes = summary(copy)["labelled"]
    before, after = (sum(record(out, s)["clicks"] for s in scenes) for out in (root / "out", copy))
    assert after == before + 20


def test_a_store_in_s3_is_reported_there(root, s3, empty_bucket):
    for path in (root / "out").rglob("*"):
        name = path.relative_to(root / "out").as_posix()
        if name in ("run.json", "config.yaml") or "deep" in name:
            s3.pipe_file(f"{empty_bucket}/{name}", path.read_bytes())
    assert "1 drawn, 0 reused" in bound3d("report", empty_bucket).out
    assert "0 drawn, 1 reused" in bound3d("report", empty_bucket).out
    assert b"site/deep" in s3.cat_file(f"{empty_bucket}/report/index.html")


def test_the_viewers_labels_are_those_of_label(root, tmp_path):
    """Here because this file has a Ray. Clicks of all three kinds, on a scene with views."""
    from bound3d_ray.annotation.run import AnnotateRequest, open_session

    clicks, classes = tmp_path / "clicks", root / "classes.txt"
    clicks.mkdir()
    (clicks / "filmed.csv").write_text("view,u,v,index,label\n1,90,80,,chair\n,,,77,floor\n")
    (only := tmp_path / "only.txt").write_text("filmed")
    request = AnnotateRequest(f"{root}/scans", str(clicks), str(classes), str(only))
    session = open_session(request, Config())
    session.open("filmed")
    truth = np.load(root / "truth/filmed/segment.npy")
    for point in range(100, len(truth), len(truth) // 12):
        session.click(session.live, point, session.classes[truth[point]])
    session.remove(session.live, 100)
    assert label(root, "--scenes", only, clicks=clicks, out=tmp_path / "out").status == 0
    shown = np.array([*session.live.placed.classes, None])[session.live.labels.label]
    assert len(session.live.placed.points) > 12
    assert (shown == names(tmp_path / "out", "filmed")).all()
