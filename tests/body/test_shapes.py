from collections import Counter

import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import dijkstra
from scipy.spatial.transform import Rotation

from poselab_core.body.geodesics import REACH_M, STEP_M, geodesic_distance
from poselab_core.body.parts import own_parts, part_names, template_labels
from poselab_core.body.settings import BodyShape
from poselab_core.body.shapes import body_group, build_body, reference_body
from poselab_core.body.skinning import dense_weights, pose_body
from poselab_core.errors import PoseLabError
from poselab_core.skeleton.kinematics import forward_kinematics, local_rotations
from poselab_core.skeleton.rotations import unit


def edges_of(triangles):
    return triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2).astype(int)


@pytest.mark.parametrize(
    ("sex", "height_cm", "weight_kg"), [("male", 185, 70), ("male", 178, 100), ("male", 179, 73), ("female", 158, 49)]
)
def test_the_papers_bodies_have_their_height_and_weight(sex, height_cm, weight_kg):
    shape = BodyShape(sex=sex, height_cm=height_cm, weight_kg=weight_kg)
    assert shape in body_group("paper")
    body = build_body(shape)
    corners = body.vertices[body.triangles].astype(float)
    # The volume as prisms under each triangle, which is not how the product finds it.
    shadows = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])[:, 2] / 2
    assert 1000 * np.sum(shadows * corners[:, :, 2].mean(axis=1)) == pytest.approx(weight_kg, rel=0.01)
    assert 100 * np.ptp(body.vertices[:, 2]) == pytest.approx(height_cm, abs=0.1)


def test_an_impossible_weight_says_what_can_be_reached():
    with pytest.raises(PoseLabError, match=r"cannot weigh 30 kg; the nearest is \d+ kg"):
        build_body(BodyShape(height_cm=210, weight_kg=30))


def test_no_training_preset_has_a_benchmark_body():
    assert not set(body_group("benchmark")) & {*body_group("population"), *body_group("paper")}


def test_the_mesh_is_closed_and_consistently_wound():
    edges = Counter(map(tuple, edges_of(reference_body().triangles).tolist()))
    assert set(edges.values()) == {1}
    assert all((end, start) in edges for start, end in edges)


def test_the_bind_pose_gives_back_the_modelled_mesh():
    body = build_body(body_group("benchmark")[2])
    posed = pose_body(body, local_rotations(body.bind_world), 0.0)
    np.testing.assert_allclose(posed.vertices - posed.points[0], body.vertices, atol=1e-5)


def test_skinning_matches_a_dense_blend_and_keeps_the_clearance():
    body, pose = reference_body(), unit(np.random.default_rng(0).normal(size=(20, 4))).astype(np.float32)
    world, points = forward_kinematics(pose, body.offsets)
    turns = Rotation.from_quat(world, scalar_first=True) * Rotation.from_quat(body.bind_world, scalar_first=True).inv()
    moved = [turns[joint].apply(body.vertices - body.bind_points[joint]) + points[joint] for joint in range(20)]
    expected = np.einsum("vj,jvk->vk", dense_weights(body), moved)
    expected[:, 2] += 0.25 - expected[:, 2].min()
    np.testing.assert_allclose(pose_body(body, pose, 0.25).vertices, expected, atol=1e-4)


@pytest.mark.parametrize(("scheme", "count"), [("shotton31", 31), ("yang20", 20)])
def test_parts_are_all_used_on_their_own_side_and_around_their_joints(scheme, count):
    body, labels, names = reference_body(), template_labels(scheme), part_names(scheme)
    assert sorted(set(labels)) == list(range(1, count + 1))
    for label, name in enumerate(names):
        if name.startswith(("left", "right")):
            assert (body.vertices[labels == label, 0].mean() > 0) == name.startswith("left")
    for point, own in zip(body.bind_points, own_parts(scheme), strict=True):
        assert np.linalg.norm(body.vertices[own[labels]] - point, axis=1).min() < 0.11


def test_geodesics_lie_between_straight_lines_and_paths_along_edges():
    body = reference_body()
    start, end = edges_of(body.triangles).T
    graph = coo_array((np.linalg.norm(body.vertices[start] - body.vertices[end], axis=1), (start, end))).toarray()
    sources = np.arange(0, len(body.vertices), 61)
    along_edges = np.minimum(dijkstra(graph, indices=sources), REACH_M)
    straight = np.minimum(np.linalg.norm(body.vertices[sources, None] - body.vertices, axis=-1), REACH_M)
    found = geodesic_distance(sources[:, None], np.arange(len(body.vertices)))
    assert (found >= straight - STEP_M).all()
    assert (found <= along_edges + STEP_M).all()
    assert found[along_edges < REACH_M].mean() < 0.96 * along_edges[along_edges < REACH_M].mean()
