import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from poselab_core.body.shapes import reference_body
from poselab_core.imaging.camera import Intrinsics, aim_cameras, project, to_camera
from poselab_core.imaging.pictures import open_record, pack, unpack
from poselab_core.imaging.rasteriser import NEAR_M, blank_canvas, draw_body, draw_mesh

SMALL = Intrinsics(40, 30, 36.0, 33.0, 18.7, 15.2)


def ray_cast(vertices, triangles, intrinsics):
    """Depth and the triangle hit at each pixel centre, by solving for every ray and triangle."""
    rows, columns = np.indices((intrinsics.height, intrinsics.width))
    rays = np.stack(
        [(columns - intrinsics.cx) / intrinsics.fx, (rows - intrinsics.cy) / intrinsics.fy, rows * 0 + 1], -1
    )
    depth, hit = np.full(rows.shape, np.inf), np.full(rows.shape, -1)
    for number, corners in enumerate(vertices[triangles].astype(float)):
        shares = rays @ np.linalg.inv(corners)
        z = 1 / shares.sum(axis=-1)
        nearer = (shares >= 0).all(axis=-1) & (z >= NEAR_M) & (z < depth)
        depth[nearer], hit[nearer] = z[nearer], number
    return depth, hit


def depth_of(canvas):
    with np.errstate(divide="ignore"):
        return 1 / canvas.nearness


@given(st.integers(0, 2**31))
def test_any_triangles_match_ray_casting_even_behind_the_camera(seed):
    vertices = np.random.default_rng(seed).uniform([-2, -2, -1], [2, 2, 4], (18, 3)).astype(np.float32)
    triangles, canvas = np.arange(18).reshape(6, 3), blank_canvas(SMALL)
    draw_mesh(canvas, SMALL, vertices, triangles, np.repeat(np.arange(6), 3))
    depth, hit = ray_cast(vertices, triangles, SMALL)
    assert np.isclose(depth_of(canvas), depth, rtol=1e-3).mean() > 0.995
    assert ((canvas.tags == hit) | (hit < 0)).mean() > 0.995


def test_a_body_matches_ray_casting_and_pixels_name_the_vertex_under_them():
    body, intrinsics = reference_body(), Intrinsics(60, 80, 110.0, 110.0, 29.5, 39.5)
    camera = aim_cameras(np.array([[1.0, -2.5, 0.4]]), np.zeros((1, 3)), np.zeros((1, 3)))[0]
    vertices, canvas = to_camera(camera, body.vertices), blank_canvas(intrinsics)
    draw_body(canvas, intrinsics, vertices, body.triangles, np.arange(len(vertices), dtype=np.uint32))
    depth, hit = ray_cast(vertices, body.triangles, intrinsics)
    seen = hit >= 0
    assert seen.sum() > 500
    assert (np.isfinite(depth_of(canvas)) != seen).sum() <= 1
    assert np.abs(depth_of(canvas)[seen] - depth[seen]).max() < 1e-3
    corners = body.triangles[hit[seen]]
    weights = np.linalg.solve(
        np.concatenate([project(vertices[corners], intrinsics), np.ones((len(corners), 3, 1))], axis=2).transpose(
            0, 2, 1
        ),
        np.column_stack([np.argwhere(seen)[:, ::-1], np.ones(len(corners))])[..., None],
    )[..., 0]
    assert (canvas.tags[seen] == corners[np.arange(len(corners)), weights.argmax(axis=1)]).mean() > 0.995


def test_a_camera_in_front_sees_the_left_side_on_the_right_and_the_head_on_top():
    camera = aim_cameras(np.array([[0.0, -3.0, 1.0]]), np.array([[0.0, 0.0, 1.0]]), np.zeros((1, 3)))[0]
    np.testing.assert_allclose(to_camera(camera, np.array([[0.2, 0, 1.7]], np.float32)), [[0.2, -0.7, 3]], atol=1e-6)


@given(st.integers(0, 2**31), st.floats(0, 1))
def test_records_give_back_the_image(seed, share):
    random = np.random.default_rng(seed)
    seen = random.random((30, 40)) < share
    depth = (random.integers(1, 2**16, seen.shape) * seen).astype(np.uint16)
    labels, surface = random.integers(0, 32, seen.shape) * seen, random.integers(0, 2760, seen.shape) * seen
    image = unpack(open_record(pack(depth, (labels << 16 | surface).astype(np.uint32), 0, 0)), SMALL)
    np.testing.assert_array_equal(image, [depth, labels, surface])
