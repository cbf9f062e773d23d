"""Check synthesized poses on the real meshes of the paper's four bodies, without the collision shapes.

    python benchmarks/validity.py RESAMPLED.npz [--captured POSES.npz] [--sheets DIR]

Each pose is repaired for each body as the renderer does. A vertex is inside a part if that part's triangles wind around
it, and its depth is its distance to the nearest of them.
"""

import argparse
import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from numba import njit
from scipy.spatial import KDTree

from poselab_core.body.collision import collision_shapes
from poselab_core.body.shapes import body_group, build_body, reference_body
from poselab_core.body.skinning import Body, PosedBody, pose_body
from poselab_core.poses.library import PoseLibrary, load_library
from poselab_core.poses.limits import joint_limits
from poselab_core.poses.repair import repair_pose
from poselab_core.poses.validity import Verdict, check_poses
from poselab_core.skeleton.algebra import Vector, cross, dot, length, scale, subtract, vector_at
from poselab_core.skeleton.joints import BONE_TIPS, LIMB_ROOTS, Joint
from poselab_core.skeleton.rotations import about, apply, unit

DEEP_M = 0.02
SHEET_POSES = 24

# The trunk, the head, then upper arm, forearm, hand, thigh, shin and foot on the left and on the right.
PART_OF_BONE = np.array([0, 0, 0, 0, 1, 1, 0, 2, 3, 4, 5, 6, 7, 0, 8, 9, 10, 11, 12, 13])
PARENT_PART = np.array([0, 0, 0, 2, 3, 0, 5, 6, 0, 8, 9, 0, 11, 12])
HINGE_AXES = {
    Joint.LEFT_KNEE: (1, 0, 0),
    Joint.RIGHT_KNEE: (1, 0, 0),
    Joint.LEFT_ELBOW: (0, 0, -1),
    Joint.RIGHT_ELBOW: (0, 0, 1),
}


class Part(NamedTuple):
    """A part's skin, and the vertices that must stay out of it."""

    triangles: np.ndarray
    outsiders: np.ndarray


def mesh_parts(body: Body) -> list[Part]:
    """Parts that share a joint are adjacent, but the far halves of upper arms and thighs must stay out of the trunk."""
    bones = body.skin_joints[:, 0]
    owners = PART_OF_BONE[bones]
    to_joint, to_tip = (
        np.linalg.norm(body.vertices - body.bind_points[end], axis=1) for end in (bones, BONE_TIPS[bones])
    )
    far_halves = np.isin(bones, LIMB_ROOTS) & (to_tip < to_joint)
    parts = []
    for part, parent in enumerate(PARENT_PART):
        adjacent = (owners == part) | (owners == parent) | (PARENT_PART[owners] == part)
        outsiders = ~adjacent | (far_halves & (part == 0))
        parts.append(Part(body.triangles[(owners[body.triangles] == part).sum(axis=1) >= 2], np.flatnonzero(outsiders)))
    return parts


@njit(error_model="numpy")
def solid_angle(a: Vector, b: Vector, c: Vector) -> float:
    """Of a triangle seen from the origin, positive from behind."""
    to_a, to_b, to_c = length(a), length(b), length(c)
    return 2 * math.atan2(
        dot(a, cross(b, c)), to_a * to_b * to_c + dot(a, b) * to_c + dot(b, c) * to_a + dot(c, a) * to_b
    )


@njit(error_model="numpy")
def triangle_distance(a: Vector, b: Vector, c: Vector) -> float:
    """From the origin."""
    normal = cross(subtract(b, a), subtract(c, a))
    over_face, nearest = True, np.inf
    for start, end in ((a, b), (b, c), (c, a)):
        edge = subtract(start, end)
        over_face &= dot(cross(start, end), normal) > 0
        share = min(max(dot(start, edge) / dot(edge, edge), 0.0), 1.0)
        nearest = min(nearest, length(subtract(start, scale(edge, share))))
    return abs(dot(a, normal)) / length(normal) if over_face else nearest


@njit(error_model="numpy")
def depths_inside(vertices: np.ndarray, triangles: np.ndarray, tested: np.ndarray) -> np.ndarray:
    """How deep each tested vertex is behind the triangles; zero outside."""
    depths = np.zeros(len(tested))
    for row, vertex in enumerate(tested):
        point = vector_at(vertices, vertex)
        winding, nearest = 0.0, np.inf
        for triangle in range(len(triangles)):
            a = subtract(vector_at(vertices, triangles[triangle, 0]), point)
            b = subtract(vector_at(vertices, triangles[triangle, 1]), point)
            c = subtract(vector_at(vertices, triangles[triangle, 2]), point)
            winding += solid_angle(a, b, c) / (4 * math.pi)
            nearest = min(nearest, triangle_distance(a, b, c))
        depths[row] = nearest if winding > 0.5 else 0.0
    return depths


BOX_AXES = unit(np.array([(x, y, z) for x in (0, 1) for y in (-1, 0, 1) for z in (-1, 0, 1) if (x, y, z) > (0, 0, 0)]))


def vertex_depths(vertices: np.ndarray, parts: list[Part]) -> np.ndarray:
    """(V,) metres by which each vertex is inside a part that is not adjacent to its own."""
    depths = np.zeros(len(vertices))
    along = vertices @ BOX_AXES.T
    for triangles, outsiders in parts:
        skin = along[np.unique(triangles)]
        near = outsiders[((along[outsiders] > skin.min(axis=0)) & (along[outsiders] < skin.max(axis=0))).all(axis=1)]
        depths[near] = np.maximum(depths[near], depths_inside(vertices, triangles, near))
    return depths


def least_bend_deg(posed: PosedBody) -> float:
    """The straightest knee or elbow, from the joints' positions; negative if it bends backwards."""
    bends = []
    for joint, axis in HINGE_AXES.items():
        upper, lower = np.diff(posed.points[[joint - 1, joint, joint + 1]], axis=0)
        bends.append(np.arctan2(np.cross(upper, lower) @ apply(posed.world[joint - 1], np.array(axis)), upper @ lower))
    return float(np.degrees(min(bends)))


def part_heights(body: Body, posed: PosedBody) -> np.ndarray:
    owners = PART_OF_BONE[body.skin_joints[:, 0]]
    return np.array([posed.vertices[owners == part, 2].min() for part in range(len(PARENT_PART))])


def draw_sheet(path: Path, cases: list[tuple[str, Body, PosedBody]]) -> None:
    """Each case from two sides, with the skin around a vertex that is too deep in red."""
    figure = Figure(figsize=(16, 2.2 * math.ceil(len(cases) / 4)), layout="constrained")
    for index, (title, body, posed) in enumerate(cases):
        axes = figure.add_subplot(
            math.ceil(len(cases) / 4), 4, index + 1, xlim=(-2.3, 2.3), ylim=(-0.02, 2.6), aspect=1
        )
        deep = posed.vertices[vertex_depths(posed.vertices, mesh_parts(body)) > DEEP_M]
        for shift_m, heading_rad in ((-1.1, -0.4), (1.1, -1.9)):
            turn = about(np.array([0, 0, 1]), heading_rad)
            corners = apply(turn, posed.vertices)[body.triangles]
            corners = corners[np.argsort(-corners[:, :, 1].mean(axis=1))]
            light = np.abs(unit(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]))[:, 1:2])
            colors = (0.25 + 0.7 * light) * (0.75, 0.85, 1)
            axes.add_collection(PolyCollection(list(corners[..., ::2] + (shift_m, 0)), color=colors, linewidths=0.2))
            axes.plot(*(apply(turn, deep)[:, ::2] + (shift_m, 0)).T, "r.", markersize=3)
        axes.axhline(0, color="grey")
        axes.set_title(title, fontsize=9)
        axes.set_axis_off()
    figure.savefig(path, dpi=100)


def check_meshes(poses: PoseLibrary) -> list[tuple[str, Body, PosedBody]]:
    """Print a table with a row for each body, and return the worst cases."""
    print(
        "| Body | Clear before repair | Clear | Underground | Hovering | Bent backwards | Contacts kept | Skin moved |"
    )
    print("|---|---|---|---|---|---|---|---|")
    cases = []
    for shape in body_group("paper"):
        body = build_body(shape)
        shapes, parts = collision_shapes(body), mesh_parts(body)
        name = f"{shape.sex} {shape.height_cm:g} cm {shape.weight_kg:g} kg"
        rows = []
        for index, (rotations, clearance_m) in enumerate(zip(poses.rotations, poses.clearance.tolist(), strict=True)):
            before = pose_body(body, rotations, clearance_m)
            after = pose_body(body, repair_pose(shapes, joint_limits(), rotations, clearance_m), clearance_m)
            moved_m = np.linalg.norm(after.vertices - before.vertices, axis=1).mean()
            depth_m = vertex_depths(after.vertices, parts).max()
            was_m = vertex_depths(before.vertices, parts).max() if moved_m else depth_m
            heights = part_heights(body, after)
            faults = heights.min() < -0.01, heights.min() > clearance_m + 0.01, least_bend_deg(after) < -1
            kept = (heights[part_heights(body, before) < 0.01] < 0.03).all()
            rows.append((was_m <= DEEP_M, depth_m <= DEEP_M, *faults, kept, moved_m))
            cases.append((depth_m, (f"{name}, pose {index}: {100 * depth_m:.1f} cm", body, after)))
        *shares, mean_moved_m = np.array(rows).mean(axis=0)
        print(f"| {name} |", *(f"{share:.1%} |" for share in shares), f"{1000 * mean_moved_m:.1f} mm |")
    return [case for _, case in sorted(cases, key=lambda case: -case[0])[:SHEET_POSES]]


def report_captured(captured: PoseLibrary) -> None:
    verdicts = check_poses(captured.rotations, captured.clearance, captured=True).verdict
    strict = check_poses(captured.rotations, captured.clearance).accepted
    print(
        "\n| Type | Captured poses |",
        *(f"{verdict.name.lower()} |" for verdict in Verdict),
        "accepted as if synthesized |",
    )
    print("|---" * (3 + len(Verdict)) + "|")
    for kind in np.unique(captured.pose_type):
        counts = np.bincount(verdicts[captured.pose_type == kind], minlength=len(Verdict))
        shares = (*counts / counts.sum(), strict[captured.pose_type == kind].mean())
        print(f"| {kind} | {counts.sum()} |", *(f"{share:.1%} |" for share in shares))


def most_extrapolated(poses: PoseLibrary, captured: PoseLibrary) -> list[tuple[str, Body, PosedBody]]:
    """The poses whose joints are furthest from those of any captured pose."""
    distances, _ = KDTree(captured.joints.reshape(len(captured), -1)).query(poses.joints.reshape(len(poses), -1))
    body = reference_body()
    return [
        (
            f"pose {row}: {100 * distances[row] / math.sqrt(poses.joints.shape[1]):.1f} cm a joint from any capture",
            body,
            pose_body(body, poses.rotations[row], float(poses.clearance[row])),
        )
        for row in np.argsort(-distances)[:SHEET_POSES]
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("resampled", type=Path, help="a library with synthesized poses")
    parser.add_argument("--captured", type=Path, help="the library that it was resampled from")
    parser.add_argument("--sheets", type=Path, help="a folder for contact sheets")
    parser.add_argument("--count", type=int, default=1000, help="how many synthesized poses to check")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    library = load_library(options.resampled)
    if not library.synthesized.any():
        parser.error(f"{options.resampled} has no synthesized poses")
    poses = library.select(
        np.random.default_rng(options.seed).permutation(np.flatnonzero(library.synthesized))[: options.count]
    )
    print(f"{len(poses)} synthesized poses; of Types I, II and III: {poses.type_counts()}\n")
    sheets = {"worst.png": check_meshes(poses)}
    if options.captured:
        captured = load_library(options.captured)
        report_captured(captured)
        sheets["extrapolated.png"] = most_extrapolated(poses, captured)
    if options.sheets:
        options.sheets.mkdir(parents=True, exist_ok=True)
        for name, cases in sheets.items():
            draw_sheet(options.sheets / name, cases)


if __name__ == "__main__":
    main()
