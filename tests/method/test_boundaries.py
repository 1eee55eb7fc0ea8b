import numpy as np
import pytest

from bound3d_ray.method.boundaries.edges import OUTLINE, SEAM, depth_jumps, find_edges
from bound3d_ray.method.boundaries.find import find_boundaries
from bound3d_ray.method.boundaries.keyframes import choose_keyframes
from bound3d_ray.method.boundaries.votes import vote
from bound3d_ray.scene import Pinhole, View
from bound3d_ray.settings import Settings, ViewSettings
from bound3d_ray.synthetic.furniture import CLASSES
from tests.shapes import distances, floor_and_wall, graph_of, sheet

CAMERA = Pinhole(290.0, 290.0, 159.5, 119.5)
V, U = np.indices((240, 320))


def sensed(depth, grey):
    """A view with a structured-light sensor's noise."""
    disparity = 1 / depth + np.random.default_rng(0).normal(0, 0.001, depth.shape)
    millimetres = np.rint(1000 / (np.rint(disparity / 0.002) * 0.002)).astype(np.uint16)
    colour = np.repeat(np.broadcast_to(grey, depth.shape).astype(np.uint8)[..., None], 3, 2)
    return View(np.eye(4), colour, CAMERA, millimetres, CAMERA)


def edges_of(depth, grey):
    return find_edges(sensed(depth, grey), ViewSettings())


def outlines(depth, grey):
    return edges_of(depth, grey).edges & OUTLINE > 0


@pytest.mark.parametrize("metres", [1.0, 2.5, 4.5])
def test_noise_and_texture_on_a_wall_are_no_outlines(metres):
    checkers = np.where((U // 20 + V // 20) % 2, 220, 30)
    assert outlines(np.full(U.shape, metres), checkers).mean() < 0.002


def test_the_crease_between_floor_and_wall_is_found_in_noise():
    to_floor = CAMERA.fy * 0.6 / np.maximum(V - CAMERA.cy, 1e-3)
    edges = outlines(np.minimum(to_floor, 3.0), 128)
    near = np.abs(V - (CAMERA.cy + CAMERA.fy * 0.6 / 3)) < 7
    assert (edges & near)[:, 20:-20].any(0).mean() > 0.95
    assert (edges & ~near).mean() < 0.005


def test_an_occlusion_lands_on_the_near_surface_although_colour_is_off_by_pixels():
    edges = outlines(np.where(U < 160, 1.5, 3.0), np.where(U < 162, 40, 200))
    assert edges[:, 159].all()
    assert not edges[:, 160:170].any()


@pytest.mark.parametrize("upright", [False, True])
@pytest.mark.parametrize(("slope", "flags"), [(1, OUTLINE | SEAM), (-1, OUTLINE)])
def test_only_a_concave_crease_is_a_seam(upright, slope, flags):
    aside = np.abs(U - CAMERA.cx if upright else V - CAMERA.cy) / CAMERA.fx
    edges = edges_of(1.5 / (1 + slope * aside), 128).edges
    assert np.bitwise_or.reduce(edges[aside < 0.02]) == flags


def test_a_depth_jump_needs_a_colour_edge():
    assert not outlines(np.where(U < 160, 1.5, 3.0), 128)[:, 150:170].any()


def test_jumps_span_a_shadow_but_a_grazing_floor_is_none():
    shadowed = np.array([[1, 1, 1, 0, 0, 2, 2]], np.float32)
    near, far = depth_jumps(shadowed, 0.04)
    assert (np.flatnonzero(near).tolist(), np.flatnonzero(far).tolist()) == ([2], [5])
    grazing = (1.06 ** np.arange(20, dtype=np.float32))[None]
    assert not depth_jumps(grazing, 0.04)[0][0, 1:].any()


def test_votes_count_only_views_that_see_a_node():
    view = edges_of(np.where(U < 160, 1.5, 3.0), np.where(U < 160, 40, 200))
    on_edge, on_face, hidden, outside = (-0.01, 0, 1.5), (-0.4, 0, 1.5), (-0.4, 0, 3), (5, 0, 3)
    beyond_edge, behind = (0.02, 0, 3), (0, 0, -1.5)
    nodes = np.array([on_edge, on_face, hidden, outside, beyond_edge, behind], np.float32)
    votes = vote(nodes, np.zeros(3), [view, view])
    assert votes[:, :2].tolist() == [[2, 2], [2, 0], [0, 0], [0, 0], [2, 0], [0, 0]]


@pytest.mark.parametrize("spacing", [0.01, 0.03, 0.07])
def test_a_clouds_creases_and_rims_are_boundaries_and_nothing_else(spacing):
    graph, place = graph_of(floor_and_wall(spacing)[0])
    found = find_boundaries(graph, (), Settings())
    step, from_crease = max(spacing, 0.03), np.maximum(place[:, 0], place[:, 2])
    from_rim = np.minimum(2 - from_crease, np.minimum(place[:, 1], 2 - place[:, 1]))
    assert found.on_boundary[from_crease < 0.7 * step].mean() > 0.9
    assert found.on_boundary[from_rim < 0.7 * step].mean() > 0.9
    assert not found.on_boundary[np.minimum(from_crease, from_rim) > 3 * step].any()
    expected = distances(graph.coord[::9], graph.coord[found.on_boundary]).min(1)
    band = Settings().boundaries.band
    np.testing.assert_allclose(
        found.distance[::9], np.where(expected < band, expected, np.inf), atol=1e-5
    )


def test_a_colour_step_parts_a_plane():
    coord = sheet((0, 0, 0), (2, 0, 0), (0, 0, 2))
    graph, place = graph_of(
        coord, np.where(coord[:, :1] < 1, [200, 200, 190], [90, 50, 30]).astype(np.uint8)
    )
    found = find_boundaries(graph, (), Settings())
    assert found.on_boundary[np.abs(place[:, 0] - 1) < 0.02].mean() > 0.9


def test_normals_face_the_room(scan):
    cloud, truth = scan
    graph, _ = graph_of(*cloud)
    found = find_boundaries(graph, (), Settings())
    normal = found.normal[found.patch_of[graph.node_of_point]]
    inward = ((cloud.coord.max(0) / 2 - cloud.coord) * normal).sum(1) > 0
    for name in ("floor", "ceiling", "wall", "board"):
        assert inward[truth.segment == CLASSES.index(name)].mean() > 0.97
    top = (truth.segment == CLASSES.index("table")) & (cloud.coord[:, 2] > 0.745)
    assert (normal[top, 2] > 0.9).mean() > 0.8


def test_keyframes_skip_a_resting_camera_and_cover_the_path_under_the_cap():
    poses = np.tile(np.eye(4), (3000, 1, 1))
    poses[2000:, 0, 3] = np.linspace(0, 10, 1000)
    chosen = choose_keyframes(poses, 20, 0.1)
    assert len(chosen) == 20
    assert (chosen < 2000).sum() == 1
    assert np.diff(poses[chosen, 0, 3]).max() < 0.7
    assert len(choose_keyframes(poses[:2000], 20, 0.1)) == 1


def test_turning_on_the_spot_makes_keyframes():
    poses = np.tile(np.eye(4), (2, 1, 1))
    poses[1, :3, :3] = [[0, 0, 1], [0, 1, 0], [-1, 0, 0]]
    assert choose_keyframes(poses, 20, 0.1).tolist() == [0, 1]
