import json
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from poselab_core.errors import FileError, PoseLabError
from poselab_core.poses.building import build_library
from poselab_core.poses.library import save_library
from poselab_core.poses.starter import starter_library
from poselab_core.poses.validity import check_poses
from poselab_core.progress import Cancelled, silent
from poselab_core.sampling.cells import Grid, list_cells
from poselab_core.sampling.coverage import measure_coverage
from poselab_core.sampling.filling import synthesize
from poselab_core.sampling.inspection import inspection_path, load_inspection, save_inspection
from poselab_core.sampling.resampling import resample, resample_inspected
from poselab_core.sampling.settings import ResampleSettings
from poselab_core.sampling.strata import stratify
from poselab_core.sampling.vectors import pose_vectors
from poselab_core.skeleton.joints import Joint


def run(library, **settings):
    return resample(library, ResampleSettings.parse(settings))


@pytest.fixture(scope="module")
def inspected(captured):
    return resample_inspected(captured, ResampleSettings(count=1500))


@pytest.mark.parametrize(
    ("method", "count", "mix", "expected"),
    [
        ("stratified", 5, "1:0:0", [5, 0, 0]),
        ("stratified", 600, "1:2:3", [100, 200, 300]),
        ("stratified", 2000, "0:0:1", [0, 0, 2000]),
        ("grid", 180, "1:1:1", [60, 60, 60]),
        ("thin", 180, "4:1:1", [120, 30, 30]),
    ],
)
def test_count_and_mix_are_exact(captured, method, count, mix, expected):
    output = run(captured, method=method, count=count, mix=mix)
    assert build_library(output.rotations, output.clearance).type_counts() == expected
    assert len(np.unique(output.joints, axis=0)) == count
    assert method == "stratified" or not output.synthesized.any()


def test_twenty_times_the_input_by_default(captured):
    assert len(run(captured.select(slice(0, None, 5)))) == 20 * len(captured.pose_type[::5])


@pytest.mark.parametrize("rows", [[0], [0, 0, 0], [0, -1]])
def test_tiny_libraries_resample(captured, rows):
    assert len(run(captured.select(np.array(rows)))) >= len(set(rows))


def test_new_poses_are_valid_and_captured_ones_untouched(captured, inspected):
    output = inspected[0]
    new, kept = output.select(output.synthesized), output.select(~output.synthesized)
    assert len(new) > 1000
    assert np.mean(check_poses(new.rotations, new.clearance).depth_m < 0.015) > 0.99
    assert np.array_equal(kept.rotations, captured.rotations[kept.source_frame])
    assert (new.source_index == -1).all()


def test_resampling_comes_closer_to_unseen_poses(captured):
    seen, unseen = captured.select(slice(0, None, 4)), captured.select(slice(1, None, 4))
    before, after = (cdist(pose_vectors(unseen), pose_vectors(each)).min(axis=1) for each in (seen, run(seen)))
    assert after.mean() < 0.97 * before.mean()


@pytest.mark.parametrize("neighbourhood", [3, 5])
def test_the_cells_are_the_neighbourhoods_of_the_poses(captured, neighbourhood):
    strata = stratify(captured, ResampleSettings(borrow_directions=False), silent, None)
    grid = Grid(strata.spaces, strata.cell_size_m, np.ones_like(strata.spaces.dimensions))
    cells = list_cells(grid, strata.clusters, strata.places, neighbourhood, np.random.default_rng(0))
    steps = range(-(neighbourhood // 2), neighbourhood // 2 + 1)
    expected = {
        (cluster, *(home + np.pad(step, (0, len(home) - len(step)))))
        for cluster, home in zip(strata.clusters, np.round(strata.places / strata.cell_size_m), strict=True)
        for step in product(steps, repeat=strata.spaces.intrinsic[cluster])
    }
    listed = [(cluster, *cell) for cluster, cell in zip(cells.clusters, cells.coordinates, strict=True)]
    assert sorted(listed) == sorted(expected)


def test_a_pose_sent_to_a_place_in_its_cluster_lands_near_it():
    library = starter_library(900)
    strata = stratify(library, ResampleSettings(), silent, None)
    spaces, cell_m = strata.spaces, strata.cell_size_m
    grid, clusters = Grid(spaces, cell_m, np.ones_like(spaces.dimensions)), np.arange(len(spaces.medoids))
    axes = spaces.axes.astype(float)
    steps = np.random.default_rng(0).uniform(-cell_m, cell_m, axes.shape[:2]) * axes.any(axis=2)
    targets = strata.places[spaces.medoids] + steps
    moved = build_library(synthesize(grid, clusters, library.select(spaces.medoids), targets), 0.0)
    places = np.einsum("cdv,cv->cd", axes, pose_vectors(moved) - spaces.centres)
    assert np.median(np.linalg.norm(places - targets, axis=1)) < cell_m / 4


def test_the_fill_ratio_sets_the_share_of_cells_filled(captured):
    tenth, fifth = (run(captured, fill_ratio=ratio, cell_size_m=0.06).made_by["summary"] for ratio in (0.1, 0.2))
    assert tenth["synthesized"] + tenth["kept"] == pytest.approx(0.1 * tenth["cells"], rel=0.15)
    assert fifth["synthesized"] + fifth["kept"] == pytest.approx(0.2 * fifth["cells"], rel=0.15)


def test_no_cell_of_any_cluster_holds_two_poses(captured):
    # A short merge distance makes many small clusters, whose cells overlap.
    settings = ResampleSettings(fill_ratio=0.5, cell_size_m=0.08, merge_distance=0.3)
    library = captured.select(slice(0, None, 4))
    output, spaces = resample(library, settings), stratify(library, settings, silent, None).spaces
    assert output.made_by["summary"]["rejected"]["collision"] > 100
    for cluster, (centre, axes) in enumerate(zip(spaces.centres, spaces.axes, strict=True)):
        offsets = pose_vectors(output) - centre
        places = offsets @ axes.T
        near = np.linalg.norm(offsets - places @ axes, axis=1) < 0.04
        guests = near & (spaces.adjacent[output.cluster] == cluster).any(axis=1) & (np.abs(places) < 0.12).all(axis=1)
        cells = np.round(places[guests | (output.cluster == cluster)] / 0.08)
        assert len(np.unique(cells, axis=0)) == len(cells)


def test_the_sign_of_a_quaternion_does_not_matter(captured):
    signs = np.random.default_rng(0).choice([-1, 1], (len(captured), 20, 1))
    flipped = replace(captured, rotations=captured.rotations * signs)
    assert np.allclose(run(captured, count=400).joints, run(flipped, count=400).joints, atol=1e-3)


def test_the_seed_decides_and_workers_do_not(captured, inspected):
    again = resample(captured, ResampleSettings(count=1500), workers=3)
    assert again.fingerprint() == inspected[0].fingerprint() != run(captured, count=1500, seed=1).fingerprint()


@pytest.mark.parametrize("method", ["grid", "thin"])
@pytest.mark.parametrize("pattern", ["yoga", "*/yoga/*", "sun", "S?n.bvh"])
def test_weights_favour_matching_sources(captured, method, pattern):
    assert np.mean(run(captured, method=method, count=40, weights=[f"{pattern}=30"]).source_index == 2) > 0.7


def test_a_weight_of_zero_leaves_a_source_out(captured):
    assert set(run(captured, count=300, weights=["b [2].bvh=0"]).source_index) == {-1, 0, 2}


def test_weights_steer_synthesis(captured):
    by_type = replace(captured, source_index=np.where(captured.pose_type == 3, 2, 0))
    assert run(by_type, count=600, weights=["yoga=10"]).type_counts()[2] > 0.75 * 600


def test_examples_draw_poses_to_them(captured, tmp_path):
    examples = captured.select(np.argsort(captured.joints[:, Joint.HEAD, 2])[:15])
    save_library(examples, tmp_path / "lying.npz")
    plain, steered = (run(captured, count=600, like=like) for like in (None, str(tmp_path / "lying.npz")))
    assert np.mean(plain.joints[:, Joint.HEAD, 2] < 0.5) < 0.35
    assert np.mean(steered.joints[:, Joint.HEAD, 2] < 0.5) > 0.55


def test_hard_poses_are_favoured_unless_asked_otherwise(captured):
    def trunk_rise(favour_hard):
        joints = run(captured, count=300, mix="0:0:1", favour_hard=favour_hard).joints
        return np.mean(joints[:, Joint.NECK, 2] - joints[:, Joint.PELVIS, 2])

    assert trunk_rise(True) < trunk_rise(False) - 0.02


def test_some_upright_poses_get_arms_that_hang_against_both_sides(captured):
    def share_hanging(gestures):
        joints = run(captured.select(captured.pose_type == 1), count=400, gestures=gestures).joints
        arms = joints[:, [Joint.LEFT_WRIST, Joint.RIGHT_WRIST]] - joints[:, [Joint.LEFT_SHOULDER, Joint.RIGHT_SHOULDER]]
        return np.mean((arms[..., 2] < -0.93 * np.linalg.norm(arms, axis=-1)).all(axis=1))

    assert share_hanging(1) > share_hanging(0) + 0.2


def test_gestures_bring_hands_to_the_face_and_chest(captured):
    def share_near(gestures):
        joints = run(captured, count=400, mix="1:0:0", gestures=gestures).joints
        from_neck = joints[:, [Joint.LEFT_WRIST, Joint.RIGHT_WRIST]] - joints[:, [Joint.NECK]]
        return np.mean((np.linalg.norm(from_neck, axis=-1) < 0.4) & (from_neck[..., 1] < 0), axis=0)

    assert (share_near(1) > share_near(0) + 0.05).all()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"method": "thin", "count": 9999}, "out of reach: about 5.. can be made"),
        ({"method": "grid", "count": 450, "mix": "1:1:1"}, "in the mix 1:1:1 are out of reach"),
        ({"count": 50_000, "cell_size_m": 0.3}, "can be made .* leave cell_size_m unset"),
        ({"weights": ["dance=2"]}, "'dance' matches no source"),
        ({"weights": ["mocap=0"]}, "every pose has the weight zero"),
        ({"weights": ["yoga"]}, "not PATTERN=FACTOR"),
        ({"like": "absent.npz"}, "absent.npz: no such file"),
        ({"mix": "1:1"}, "three shares"),
        ({"mix": "0:0:0"}, "three shares"),
        ({"mix": "nan:1:1"}, "three shares"),
        ({"count": 10, "fill_ratio": 0.5}, "give only one"),
        ({"method": "thin", "cell_size_m": 0.1}, "does not apply"),
        ({"fill_ratio": 1e-9}, "leave no poses"),
    ],
)
def test_impossible_requests_say_why(captured, settings, message):
    with pytest.raises(PoseLabError, match=message):
        run(captured, **settings)


def test_a_mix_needs_its_types(captured):
    upright = captured.select(captured.pose_type == 1)
    with pytest.raises(PoseLabError, match=r"no Type II pose .* 1:0:0"):
        run(upright, mix="1:1:1")
    assert run(upright, count=200, gestures=0).type_counts() == [200, 0, 0]


def test_progress_can_cancel(captured):
    def cancel(task, done, total):
        if task == "Filling cells":
            raise Cancelled

    with pytest.raises(Cancelled):
        resample(captured, ResampleSettings(), progress=cancel)


def test_the_summary_adds_up(captured, inspected):
    summary = json.loads(json.dumps(inspected[0].made_by["summary"], allow_nan=False))
    assert summary["kept"] + summary["synthesized"] == sum(summary["type_counts_after"]) == 1500
    assert summary["type_counts_before"] == captured.type_counts()
    assert sum(summary["clusters_by_size"].values()) == sum(summary["clusters_by_dimension"].values())


def test_coverage_measures_true_distances(captured):
    library, test = captured.select(slice(0, None, 2)), captured.select(slice(1, None, 2))
    coverage, vectors = measure_coverage(library, test), pose_vectors(library)
    nearest = np.sort(cdist(vectors, vectors), axis=1)[:, 1]
    to_floor_poses = cdist(pose_vectors(test)[test.pose_type == 3], vectors).min(axis=1)
    assert coverage["nearest_neighbour_m"]["median"] == pytest.approx(np.median(nearest), abs=1e-4)
    assert coverage["test_to_library_m"]["3"]["mean"] == pytest.approx(to_floor_poses.mean(), abs=1e-4)


def test_the_inspection_survives_saving_and_shows_what_happened(inspected, tmp_path):
    output, made = inspected
    save_inspection(made, inspection_path(tmp_path / "poses.npz"))
    inspection = load_inspection(tmp_path / "poses.inspection.npz")
    assert inspection.library_fingerprint == output.fingerprint()
    assert len(inspection.rejected) == len(inspection.reasons) <= 500
    assert {"ground", "self-penetration"} <= set(inspection.reasons)
    moved = np.linalg.norm(inspection.before_repair.joints - inspection.after_repair.joints, axis=-1).max(axis=1)
    assert 0 < np.median(moved) < 0.1
    for cluster, view in inspection.clusters.items():
        assert (output.cluster[view.sample_rows] == cluster).all()
        if len(view.cells) < 2000:
            assert cdist(view.samples, view.cells, "chebyshev").min(axis=1).max() <= 0.501 * view.cell_size_m

    save_library(output, tmp_path / "poses.npz")
    with pytest.raises(FileError, match="is a pose library"):
        load_inspection(tmp_path / "poses.npz")
