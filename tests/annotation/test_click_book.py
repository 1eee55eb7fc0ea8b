"""Saving clicks: `label` reads them, and all else in the user's files stays."""

import csv
import os
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import pytest

from bound3d_ray.annotation.click_book import ClickBook
from bound3d_ray.errors import InputError, UsageError
from bound3d_ray.formats.click_table import Click
from bound3d_ray.formats.ply import encode_cloud
from bound3d_ray.formats.scans import choose_scans
from bound3d_ray.scene import Cloud
from tests.commands import bound3d
from tests.in_process import plan
from tests.rigs import put
from tests.shapes import sheet

FLOOR = sheet((0, 0, 0), (2, 0, 0), (0, 2, 0), 0.1)
NEW = Click(0, "sofa", (1.5, 2.0, 0.25), 7)


def contents(folder):
    """But for the lock, which is hidden."""
    return {path: path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


@pytest.fixture
def book(tmp_path):
    def book(files, clicks="clicks", scenes=("room", "site/hall")):
        for scene in scenes:
            put(tmp_path / f"scans/{scene}.ply", encode_cloud(Cloud(FLOOR)))
        for name, content in files.items():
            put(tmp_path / name, content.encode())
        return ClickBook(str(tmp_path / clicks), *choose_scans(f"{tmp_path}/scans", None), None)

    return book


def as_label_reads(root, clicks="clicks", scene="room"):
    jobs = plan(root / "scans", root / clicks, root / "out").jobs
    return [click[1:] for job in jobs if job.scan.name == scene for click in job.clicks.clicks]


@pytest.mark.parametrize(
    ("before", "added"),
    [
        ("x,y,z,label\n0,0,0,wall", "\n1.5,2,0.25,sofa\n"),
        (
            '\ufeffMy room\r\n\r\nNote;Label;X;Y;Z\r\n"two\r\nlines";wall;0,5;0;0\r\n# mine\r\n',
            ";sofa;1,5;2;0,25\r\n",
        ),
        ("index\tlabel\twho\n1\twall\tme\n2\twall\t\n0\tdoor\tyou\n", "7\tsofa\t\n"),
        ("who x y z label\nme 0 0 0 wall\n", '"" "1.5" "2" "0.25" "sofa"\n'),
        ("wall,0,0,0\ndoor,1,0,0\n", "sofa,1.5,2,0.25\n"),
    ],
)
def test_a_click_is_appended_in_the_files_own_style_and_undone(book, tmp_path, before, added):
    clicks, file = book({"clicks/Room.CSV": before}), tmp_path / "clicks/Room.CSV"
    old = as_label_reads(tmp_path)
    assert clicks.add({"room": [NEW]}) == 1
    assert file.read_bytes() == (before + added).encode()
    *kept, new = as_label_reads(tmp_path)
    assert kept == old
    assert new in [("sofa", NEW.position, None, None), ("sofa", None, 7, None)]
    assert clicks.clicks("room") == book({}).clicks("room")
    assert clicks.undo().scene == "room"
    assert file.read_bytes() == before.encode()


def test_a_file_of_pixels_gains_the_columns_for_a_position(book, tmp_path):
    book({"clicks/room.csv": "view,u,v,label\n3,1,2,wall\nview,u,v,label\n"}).add({"room": [NEW]})
    assert as_label_reads(tmp_path) == [
        ("wall", None, None, ("3", 1, 2)),
        ("sofa", NEW.position, None, None),
    ]


def test_one_table_keeps_its_scenes_apart(book, tmp_path):
    before = (
        'scene,x,y,z,label,note\nROOM,0,0,0,wall,"a\nb"\nsite/hall,0,0,0,wall,\nelse,1,1,1,x,\n'
    )
    clicks = book({"all.csv": before}, "all.csv")
    clicks.add({"site/hall": [NEW]})
    clicks.remove("room", clicks.clicks("room").clicks[0])
    after = (
        "scene,x,y,z,label,note\nsite/hall,0,0,0,wall,\nelse,1,1,1,x,\nsite/hall,1.5,2,0.25,sofa,\n"
    )
    assert (tmp_path / "all.csv").read_text() == after


@pytest.mark.parametrize("source", ["new/clicks", "new/clicks.csv"])
def test_the_first_click_makes_the_file_and_undo_removes_it(book, tmp_path, source):
    clicks = book({}, source)
    clicks.add({"site/hall": [NEW]})
    assert as_label_reads(tmp_path, source, "site/hall") == [("sofa", NEW.position, None, None)]
    clicks.undo()
    assert not contents(tmp_path / "new")
    assert clicks.undo() is None


def test_a_table_with_a_header_alone_gains_a_scene_column(book, tmp_path):
    book({"all.csv": "x,y,z,label\n"}, "all.csv").add({"room": [NEW]})
    assert as_label_reads(tmp_path, "all.csv") == [("sofa", NEW.position, None, None)]


def test_files_for_each_class_are_carried_over_and_left_alone(book, tmp_path):
    clicks = book({"clicks/room/wall.txt": "0,0,0\n", "clicks/room/door.txt": "1,0,0\n"})
    old, files = as_label_reads(tmp_path), contents(tmp_path / "clicks/room")
    clicks.add({"room": [NEW]})
    assert as_label_reads(tmp_path) == [*old, ("sofa", NEW.position, None, None)]
    assert contents(tmp_path / "clicks/room") == files


def test_a_carried_click_stays_removed_until_its_own_file_changes(book, tmp_path):
    clicks = book({"clicks/room/wall.txt": "0,0,0\n", "clicks/room/door.txt": "1,0,0\n"})
    clicks.remove("room", clicks.clicks("room").clicks[0])
    assert [click[0] for click in as_label_reads(tmp_path)] == ["wall"]
    with pytest.raises(InputError, match="two click files"):
        book({"clicks/room/sofa.txt": "2,0,0\n"}).clicks("room")


@pytest.mark.parametrize(
    "before", ["x,y,z,label\n0,oops,0,wall\n", "my shopping list\n", 'x,y,z,label\n0,0,0,"wall\n']
)
def test_a_file_that_cannot_take_a_click_is_named_and_kept(book, tmp_path, before):
    with pytest.raises(InputError, match="room.csv"):
        book({"clicks/room.csv": before}).add({"room": [NEW]})
    assert (tmp_path / "clicks/room.csv").read_text() == before


def test_edits_from_elsewhere_survive(book, tmp_path):
    clicks, file = book({}), tmp_path / "clicks/room.csv"
    clicks.add({"room": [NEW]})
    file.write_text(edited := file.read_text() + "0,0,0,wall\n")
    with pytest.raises(InputError, match="changed by another program"):
        clicks.undo()
    clicks.add({"room": [NEW._replace(position=(1, 1, 1))]})
    assert file.read_text() == edited + "1,1,1,sofa\n"


def test_a_link_and_its_files_permissions_stay(book, tmp_path):
    real = put(tmp_path / "kept/room.csv", b"x,y,z,label\n")
    os.chmod(real, 0o600)
    (tmp_path / "clicks").mkdir()
    (tmp_path / "clicks/room.csv").symlink_to(real)
    book({}).add({"room": [NEW]})
    assert "sofa" in real.read_text()
    assert os.stat(real).st_mode & 0o777 == 0o600


@pytest.mark.parametrize("name", ["=1+1", "-a", "+b", "@c", "'=d", 'e,"f"'])
def test_names_are_no_formulas_and_come_back_whole(book, tmp_path, name):
    book({}, "all.csv", scenes=(name, "other")).add({name: [NEW._replace(label=name)]})
    _, (scene, *_, label) = csv.reader((tmp_path / "all.csv").read_text().splitlines())
    assert not {scene[0], label[0]} & {*"=+-@"}
    assert as_label_reads(tmp_path, "all.csv", name) == [(name, NEW.position, None, None)]


def test_a_budget_is_no_place_for_clicks(book):
    with pytest.raises(UsageError, match="a folder or a CSV"):
        ClickBook("per-object", {}, None, None)


def test_answers_are_added_once_and_a_corrected_one_replaces_its_own(book, tmp_path):
    def add(*rows):
        table = put(tmp_path / "filled.csv", "\n".join(["scene;label;x;y;z", *rows]).encode())
        return bound3d("add-clicks", tmp_path / "scans", table, "--clicks", tmp_path / "clicks")

    book({"clicks/room.csv": "x,y,z,label\n0,0,0,wall\n"})
    assert "Added 1 click(s)" in add("room;Sofa;1,01;0;0", "site/hall;;1;0;0").out
    assert "Added 0 click(s)" in add("room;Sofa;1,01;0;0").out
    assert add("room;bed;1,01;0;0").status == 0
    assert [*contents(tmp_path / "clicks").values()] == [b"x,y,z,label\n0,0,0,wall\n1.01,0,0,bed\n"]

    ran = add("attic;door;1;0;0", "site/hall;wal;1;0;0", "site/hall;bed;40;0;0")
    assert (ran.status, "'wal' is one letter from 'wall'" in ran.out) == (1, True)
    assert all(told in ran.err for told in ("line 2", "attic", "line 4"))
    assert [click[0] for click in as_label_reads(tmp_path, scene="site/hall")] == ["wal"]


def _add_many(root, first):
    clicks = ClickBook(f"{root}/all.csv", *choose_scans(f"{root}/scans", None), None)
    for number in range(first, first + 40):
        clicks.add({"room": [NEW._replace(position=(number, 0, 0), point=None)]})


def test_two_processes_on_one_file_lose_no_click(book, tmp_path):
    book({"all.csv": "scene,x,y,z,label\n"}, "all.csv")
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        list(pool.map(_add_many, [tmp_path] * 2, [0, 40]))
    assert sorted(click[1][0] for click in as_label_reads(tmp_path, "all.csv")) == [*range(80)]


def test_a_class_is_renamed_or_merged_in_every_file_and_back(book, tmp_path):
    files = {
        "clicks/room.csv": "x,y,z,label,note\n0,0,0,Sofa,sofa\n1,0,0,wall,\n",
        "clicks/site/hall.csv": "label;x;y;z\r\nsofa;0,5;0;0\r\n",
    }
    clicks, before = book(files), contents(tmp_path / "clicks")
    assert clicks.rename("sofa", "wall") == 2
    after = [
        b"x,y,z,label,note\n0,0,0,wall,sofa\n1,0,0,wall,\n",
        b"label;x;y;z\r\nwall;0,5;0;0\r\n",
    ]
    assert sorted(contents(tmp_path / "clicks").values()) == sorted(after)
    clicks.undo()
    assert contents(tmp_path / "clicks") == before
    clicks.redo()
    assert clicks.survey() == ({"room": 2, "site/hall": 1}, {"wall"})
