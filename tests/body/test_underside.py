import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from poselab_core.body.shapes import reference_body
from poselab_core.body.skinning import pose_body, skinning_matrices
from poselab_core.body.underside import bone_bottoms, skin_patches


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("band_m", [0.0, 0.03, 0.3])
def test_the_lowest_skin_is_that_of_the_whole_mesh(band_m, shuffled):
    body, random = reference_body(), np.random.default_rng(0)
    if shuffled:
        order = random.permutation(len(body.vertices))
        body = body._replace(
            **{name: getattr(body, name)[order] for name in ("vertices", "skin_joints", "skin_weights")}
        )
    patches, found = skin_patches(body), np.empty(20, np.float32)
    for spread_rad in np.linspace(0, 1.5, 100):
        pose = Rotation.from_rotvec(random.normal(0, spread_rad, (20, 3))).as_quat(scalar_first=True)
        vertices, points, world = pose_body(body, pose.astype(np.float32), 0.0)
        expected = np.array([vertices[body.skin_joints[:, 0] == bone, 2].min() for bone in range(20)])
        bone_bottoms(body, patches, skinning_matrices(body, world, points), band_m, found)
        assert found.min() == pytest.approx(0, abs=1e-5)
        np.testing.assert_allclose(np.minimum(found, band_m), np.minimum(expected, band_m), atol=1e-5)
