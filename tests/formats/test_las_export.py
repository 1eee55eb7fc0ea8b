"""A LAS export keeps a scan's own confidence beside the labels'."""

import laspy
import numpy as np
import pytest

from tests.commands import bound3d, table
from tests.in_process import label_here
from tests.rigs import put


@pytest.mark.parametrize(("name", "kind"), [("confidence", "las"), ("Confidence", "laz")])
def test_a_scans_own_confidence_is_kept(tmp_path, room, name, kind):
    cloud, truth = room.scan(0.1)
    scan = laspy.create(point_format=2)
    scan.header.scales = [0.001] * 3
    scan.add_extra_dim(laspy.ExtraBytesParams(name, "u1"))
    scan.x, scan.y, scan.z = cloud.coord.T.astype(float)
    scan.red, scan.green, scan.blue = cloud.colour.T.astype("u2") * 257
    scan[name] = scan.classification = np.arange(len(cloud.coord)) % 7
    scan.write(tmp_path / "room.las")
    floor, wall = (np.flatnonzero(truth.segment == index)[50] for index in (0, 2))
    clicks = put(tmp_path / "clicks.csv", f"index,label\n{floor},floor\n{wall},wall\n")
    label_here(tmp_path / "room.las", clicks, tmp_path / "out")

    ran = bound3d("export", tmp_path / "out", "--out", tmp_path / "export", "--format", kind)
    assert ran.status == 0, ran.err
    exported = laspy.read(tmp_path / f"export/room.{kind}")
    np.testing.assert_array_equal(exported[name], scan[name])
    ours = table(tmp_path / "out", "room")["confidence"]
    np.testing.assert_array_equal(exported["confidence_2"], ours)
    assert {*np.array(exported.classification)} == {0, 1, 2}
