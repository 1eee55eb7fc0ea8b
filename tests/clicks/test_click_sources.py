"""Clicks from CloudCompare's point lists, and from a cloud's own field."""

import numpy as np
import pytest
from hypothesis import given

from bound3d_ray.errors import InputError
from bound3d_ray.formats.click_table import parse_click, read_rows
from bound3d_ray.formats.ply import encode_cloud
from bound3d_ray.pipelines.labelling.scene_reading import read_here
from bound3d_ray.scene import Cloud
from tests.damage import damaged, damages
from tests.in_process import plan
from tests.rigs import put

COORD = np.array([[x, y, 0.5] for x in range(4) for y in range(4)], float) + [500_000, 0, 0]
FIRST, SIXTH = "500000.0,0.0,0.5", "500001.02,1.0,0.5"


@pytest.fixture
def placed(tmp_path):
    def placed(files, *overrides, clicks="clicks", field=None, **more):
        put(tmp_path / "scans/room.ply", encode_cloud(Cloud(COORD), field))
        for name, content in files.items():
            put(tmp_path / "clicks" / name, content)
        if more:
            more = {"classes": put(tmp_path / "classes.txt", more["classes"])}
        source = clicks if field else tmp_path / clicks
        planned = plan(tmp_path / "scans", source, tmp_path / "out", *overrides, **more)
        for failure in planned.update.failed.values():
            raise InputError(failure.cause)
        scene = read_here(*planned.jobs, planned.run)
        points, labels, classes = scene.clicks
        return dict(
            zip(points.tolist(), np.array(classes)[labels], strict=True)
        ), scene.record.notes

    return placed


@pytest.mark.parametrize(
    "files",
    [
        {"room.txt": f"Wall,{FIRST}\nshower curtain,{SIXTH}\n"},
        {"room.txt": f"wall {FIRST}\r\nshower curtain {SIXTH}\r\n".replace(",", " ")},
        {"room.csv": f"{FIRST},wall\n\n{SIXTH},shower curtain".replace(",", ";").replace(".", ",")},
        {"room/wall.txt": f"0,{FIRST}\n", "room/shower curtain.txt": f"Point #5,{SIXTH}\n"},
        {
            "wall.xyz": f"//X,Y,Z\n{FIRST}\n",
            "shower curtain.txt": SIXTH,
            "README.txt": "By class.\n",
        },
        {"room.txt": f"wall,{FIRST}", "room.csv": f"{FIRST},wall\n{SIXTH},shower curtain\n"},
        {"room.txt": "Notes", "room.csv": f"x,y,z,label\n{FIRST},wall\n{SIXTH},shower curtain\n"},
    ],
)
def test_picks_take_their_class_from_their_name_or_their_file(placed, files):
    assert placed(files) == ({0: "wall", 5: "shower curtain"}, [])


def test_a_numbered_pick_takes_the_listed_class(placed):
    clicks = placed(
        {"a.txt": f"chair 2,{FIRST}\nrow1,{SIXTH}"}, clicks="clicks/a.txt", classes="Chair\nrow1"
    )
    assert clicks[0] == {0: "Chair", 5: "row1"}


def test_a_pick_that_is_left_out_is_named_by_its_own_file_and_line(placed):
    clicks, [note] = placed({"room/a.txt": FIRST, "room/b.txt": f"{SIXTH}\n500009,9,9\n"})
    assert clicks == {0: "a", 5: "b"}
    assert "room/b.txt, line 2: click left out: no point of the scan" in note


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"room.txt": f"3,{FIRST}\n"}, "the picks have no class"),
        ({"picking_list.txt": FIRST}, "matches no scan, and room has no clicks"),
        (
            {"hall.txt": f"wall,{FIRST}", "lobby.csv": f"x,y,z,label\n{FIRST},wall"},
            "matches no scan, and room has no clicks",
        ),
        ({"room.txt": f"wall,{FIRST}\nwall,1.5,2\n"}, "line 2: not x,y,z"),
        ({"room.txt": "wall,1.0,1.0,0.5\n"}, "global shift"),
        (
            {"room.txt": f"wall,{FIRST}\nwall,500009,9,9\nwall,500008,9,9\n"},
            r"2 of its 3 clicks cannot be used \(line 2, 3: 2 clicks left out: no point.*its units",
        ),
        (
            {"room.csv": f"{FIRST},wall", "room.txt": f"door,{SIXTH}"},
            "room.csv and .*room.txt: two",
        ),
        ({"room.csv": f"{FIRST},wall", "room/door.txt": SIXTH}, "room.csv and .*room: two click"),
        ({"room.csv": "view,u,v,kind\n3,10,20,wall\n"}, "no header line"),
    ],
)
def test_picks_that_cannot_be_trusted_are_refused(placed, files, cause):
    with pytest.raises(InputError, match=cause):
        placed(files)


@pytest.mark.parametrize(
    ("none", "first", "kind"), [(np.nan, 0, "f4"), (-1, 0, "i2"), (255, 0, "u1"), (0, 1, "u1")]
)
def test_sparse_labels_in_a_field_are_clicks(placed, none, first, kind):
    values = np.full(16, none, kind)
    values[[2, 7]] = first + 1, first
    overrides = [f"scans.first_label={first}"] * first
    found = placed(
        {}, *overrides, clicks="field:My Seeds", field={"scalar_My_seeds": values}, classes="a\nb"
    )
    assert found[0] == {2: "b", 7: "a"}


def test_a_field_whose_zeros_may_mean_no_label_is_refused(placed):
    with pytest.raises(InputError, match="most points would be 'a'.*scans.first_label"):
        placed({}, clicks="field:s", field={"s": np.eye(16, dtype="u1")[3]}, classes="a\nb")


@pytest.mark.parametrize("content", [f"wall,{FIRST}\n7,{SIXTH}\n", f"x,y,z,label\n{FIRST},wall\n"])
@given(damages)
def test_a_damaged_click_file_is_read_or_named(tmp_path_factory, content, damage):
    path = put(tmp_path_factory.getbasetemp() / "picks.txt", content)
    with damaged(path, damage):
        try:
            clicks = [parse_click(str(path), row) for row in read_rows(str(path))]
            outcome = all(np.isfinite(click.position).all() for click in clicks)
        except InputError as error:
            outcome = str(error).startswith(str(path))
    assert outcome
