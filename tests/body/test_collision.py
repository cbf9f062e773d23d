from itertools import product

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from poselab_core.body.collision import collision_shapes, empty_contacts, empty_posed_shapes, find_contacts, pose_shapes
from poselab_core.body.shapes import body_group, build_body, reference_body
from poselab_core.skeleton.joints import BONE_TIPS, Joint
from poselab_core.skeleton.kinematics import local_rotations


def posed_shapes(shapes, rotations):
    posed = empty_posed_shapes(shapes)
    pose_shapes(shapes, rotations.astype(np.float32), posed)
    return posed


def bind_spheres(body):
    return posed_shapes(collision_shapes(body), local_rotations(body.bind_world)).spheres


def heights_above(spheres, points):
    return (cdist(points, spheres[:, :3]) - spheres[:, 3]).min(axis=1)


@pytest.mark.parametrize("shape", body_group("paper"), ids=lambda shape: f"{shape.weight_kg:g}kg")
def test_spheres_follow_the_skin(shape):
    body = build_body(shape)
    heights = heights_above(bind_spheres(body), body.vertices)
    assert heights.min() > -0.012
    assert np.percentile(heights, 98) < 0.012


def test_spheres_fill_a_character_made_of_boxes():
    body = reference_body()
    signs = np.array(list(product((-1, 1), repeat=3)))
    quads = np.array([(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)])
    box = np.concatenate([quads[:, [0, 1, 2]], quads[:, [0, 2, 3]]])
    bones = np.array([2, 8, 11])
    middles = 0.5 * (body.bind_points[bones] + body.bind_points[BONE_TIPS[bones]])
    boxes = body._replace(
        vertices=(middles[:, None] + 0.08 * signs).reshape(-1, 3).astype(np.float32),
        triangles=np.concatenate([box + 8 * index for index in range(3)]).astype(np.uint32),
        skin_joints=np.outer(np.repeat(bones, 8), [1, 0, 0, 0]).astype(np.uint8),
        skin_weights=np.tile(np.float32([1, 0, 0, 0]), (24, 1)),
    )
    spheres = bind_spheres(boxes)
    assert (heights_above(spheres, middles) < -0.04).all()
    reach = np.abs(spheres[:, None, :3] - middles).max(axis=2).min(axis=1) + spheres[:, 3]
    assert reach.max() < 0.1


@pytest.mark.parametrize("least_depth_m", [-0.01, 0.0, 0.02])
def test_contacts_match_a_search_of_all_spheres(least_depth_m):
    shapes, contacts = collision_shapes(reference_body()), empty_contacts()
    segments = np.split(np.arange(len(shapes.spheres)), shapes.starts[1:-1])
    random = np.random.default_rng(0)
    total = 0
    for _ in range(15):
        posed = posed_shapes(shapes, Rotation.from_rotvec(random.normal(0, 0.9, (20, 3))).as_quat(scalar_first=True))
        radii = posed.spheres[:, 3]
        overlaps = radii[:, None] + radii - cdist(posed.spheres[:, :3], posed.spheres[:, :3])
        expected = {}
        for (first, second), slack in zip(shapes.pairs, shapes.slack_m, strict=True):
            depth = overlaps[np.ix_(segments[first], segments[second])].max() - slack
            bones = (shapes.bones[first], shapes.bones[second])
            if depth > expected.get(bones, least_depth_m):
                expected[bones] = depth
        count = find_contacts(shapes, posed, least_depth_m, contacts)
        found = dict(zip(map(tuple, contacts.bones[:count]), contacts.depth_m[:count], strict=True))
        assert found == pytest.approx(expected, abs=1e-5)
        total += count
    assert total > 20


@pytest.mark.parametrize("degrees", [78, -60])
def test_a_slim_body_can_hang_and_raise_its_arms(degrees):
    rotations = np.tile([1.0, 0, 0, 0], (20, 1))
    turns = Rotation.from_euler("y", [[degrees], [-degrees]], degrees=True)
    rotations[[Joint.LEFT_SHOULDER, Joint.RIGHT_SHOULDER]] = turns.as_quat(scalar_first=True)
    body = build_body(body_group("tall_man")[0])
    shapes = collision_shapes(body)
    posed = posed_shapes(shapes, rotations)
    assert find_contacts(shapes, posed, 0.008, empty_contacts()) == 0
