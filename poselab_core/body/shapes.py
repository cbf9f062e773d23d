"""Bodies of any sex, height and weight. All share one topology, so a vertex index names the same spot on each."""

from functools import cache, lru_cache

import numpy as np

from poselab_core.body.mesh import mesh_volume
from poselab_core.body.settings import BodyShape
from poselab_core.body.skinning import Body
from poselab_core.errors import PoseLabError
from poselab_core.presets import preset_path, preset_table
from poselab_core.settings import suggestion
from poselab_core.skeleton.joints import BONE_TIPS, LIMB_DIRECTIONS, LIMB_ROOTS, POINT_COUNT, Joint
from poselab_core.skeleton.kinematics import rest_offsets
from poselab_core.skeleton.rotations import apply, compose, shortest_arc

SHAPE_STEP_M = 1e-4
"""The unit of the baked 16-bit coordinates."""

DENSITY_KG_M3 = 1000.0
"""People, with air in their lungs, barely float."""

_PROPORTIONS = ("muscle", "belly", "hips", "shoulders", "legs", "arms")
_THINNEST, _HEAVIEST = 2.2, 3.5
"""How far the weight targets stretch before the mesh stops looking like a person."""

_LIMB_BONES = {
    root + link: direction
    for root, direction, links in zip(LIMB_ROOTS, LIMB_DIRECTIONS, (3, 3, 2, 2), strict=True)
    for link in range(links)
}
"""The bones that lie along their limb in the T-pose: all but the feet."""


@cache
def _template() -> dict[str, np.ndarray]:
    """The baked arrays. A shape's rows are the 25 points, then the vertices."""
    with np.load(preset_path("bodies/template.npz")) as archive:
        return dict(archive) | {"triangles": archive["triangles"].astype(np.uint32)}


def _shaped_rows(shape: BodyShape) -> np.ndarray:
    def target(name: str) -> np.ndarray:
        return _template()[f"{shape.sex}_{name}"] * SHAPE_STEP_M

    def height(rows: np.ndarray) -> float:
        return float(np.ptp(rows[POINT_COUNT:, 2]))

    def at_height(rows: np.ndarray) -> np.ndarray:
        return rows * (wanted_m / height(rows))

    def weight(rows: np.ndarray) -> float:
        return DENSITY_KG_M3 * mesh_volume(at_height(rows)[POINT_COUNT:], _template()["triangles"])

    wanted_m = shape.height_cm / 100
    rows = target("mean") + sum(getattr(shape, name) * target(name) for name in _PROPORTIONS)
    growth = target("tall" if wanted_m > height(rows) else "short")
    rows = rows + growth * (wanted_m - height(rows)) / (height(rows + growth) - height(rows))

    start_kg = weight(rows)
    girth = _HEAVIEST * target("heavy") if shape.weight_kg > start_kg else _THINNEST * target("thin")
    # Volume is a cubic in the amount of a target, so four samples give it.
    amounts = np.linspace(0, 1, 4)
    cubic = np.polyfit(amounts, [start_kg, *(weight(rows + amount * girth) for amount in amounts[1:])], 3)
    amounts = np.linspace(0, 1, 1001)
    weights = np.polyval(cubic, amounts)
    best = np.argmin(np.abs(weights - shape.weight_kg))
    if abs(weights[best] / shape.weight_kg - 1) > 0.02:
        raise PoseLabError(
            f"a {shape.sex} body of {shape.height_cm:g} cm cannot weigh {shape.weight_kg:g} kg;"
            f" the nearest is {weights[best]:.0f} kg"
        )
    return at_height(rows + amounts[best] * girth)


@lru_cache(maxsize=512)
def build_body(shape: BodyShape) -> Body:
    """The mesh and skeleton of this build. The arrays are shared, so do not change them."""
    template = _template()
    rows = _shaped_rows(shape)
    rows -= rows[Joint.PELVIS]
    points = rows[:POINT_COUNT]

    # Limbs point exactly along the T-pose's axes on every body, so one pose gives all bodies the same limb directions.
    limbs = np.array(list(_LIMB_BONES))
    world = template["bind_world"].copy()
    modelled = apply(world[limbs], np.array(list(_LIMB_BONES.values())))
    world[limbs] = compose(shortest_arc(modelled, points[BONE_TIPS[limbs]] - points[limbs]), world[limbs])

    return Body(
        vertices=rows[POINT_COUNT:].astype(np.float32),
        triangles=template["triangles"],
        skin_joints=template["skin_joints"],
        skin_weights=template["skin_weights"],
        offsets=rest_offsets(points, world).astype(np.float32),
        bind_points=points.astype(np.float32),
        bind_world=world.astype(np.float32),
    )


def named_body(name: str) -> BodyShape:
    """One of the bodies in `presets/bodies/bodies.toml`."""
    bodies = preset_table("bodies/bodies.toml")["body"]
    if name not in bodies:
        raise PoseLabError(f"unknown body '{name}'; {suggestion(name, bodies)}")
    return BodyShape(**bodies[name])


@cache
def reference_body() -> Body:
    """The body on which poses are classified, resampled and stored."""
    return build_body(named_body("reference"))


def body_group(name: str) -> list[BodyShape]:
    """The bodies of a group (`paper`, `benchmark`, `population`), or a single named body."""
    presets = preset_table("bodies/bodies.toml")
    if name == "population":
        return random_population(**presets["population"])
    if name not in presets["group"] and name not in presets["body"]:
        raise PoseLabError(
            f"unknown bodies '{name}'; {suggestion(name, ['population', *presets['group'], *presets['body']])}"
        )
    return [named_body(member) for member in presets["group"].get(name, [name])]


def random_population(
    count: int, seed: int, height_cm: dict[str, list[float]], body_mass_index: list[float]
) -> list[BodyShape]:
    """Women and men in turn. `height_cm` has each sex's range; `body_mass_index` its least, commonest and most."""
    random = np.random.default_rng(seed)
    people = []
    for index in range(count):
        sex = ("female", "male")[index % 2]
        height = random.uniform(min(height_cm[sex]), max(height_cm[sex]))
        low, commonest, high = body_mass_index
        weight = random.triangular(low, commonest, high) * (height / 100) ** 2
        proportions = {name: round(random.triangular(-1, 0, 1), 2) for name in _PROPORTIONS}
        people.append(
            BodyShape.parse({"sex": sex, "height_cm": round(height), "weight_kg": round(weight), **proportions})
        )
    return people
