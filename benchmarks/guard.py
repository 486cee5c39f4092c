"""The guard in random scenes, judged by python-fcl, and the time that its answers take."""

from collections import Counter
from contextlib import suppress
from functools import cache

import fcl
import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

from benchmarks.tables import print_rows
from benchmarks.timing import cpu_seconds
from smartair.errors import Refused
from smartair.motion.legs import Leg
from smartair.motion.shapes import Box, Capsule, Cylinder, Mesh
from smartair.motion.space import FreeSpace, warm_up

NOISE = 0.0003
FACETS = 2e-5  # m: how far the oracle's 256-sided cylinders can fall short of round ones
FAULTS = ("contacts", "margins broken", "plans refused", "clear legs refused", "retreats that near")
PROBE = (
    Capsule([0, 0, 0], [0.03, 0, 0], 0.002, "tip"),
    Capsule([0.03, 0, 0], [0.2, 0, 0], 0.005, "stem"),
    Capsule([0.2, 0, 0], [0.2, 0, 0.3], 0.015, "holder"),
)


def fcl_object(triangles):
    model = fcl.BVHModel()
    model.beginModel(3 * len(triangles), len(triangles))
    model.addSubModel(triangles.reshape(-1, 3), np.arange(3 * len(triangles)).reshape(-1, 3))
    model.endModel()
    return fcl.CollisionObject(model)


class Oracle:
    """An obstacle as triangles of trimesh's making. It shares no method with the guard."""

    def __init__(self, obstacle, triangles, closed=True):
        self.obstacle, self.triangles, self.closed = obstacle, np.array(triangles), closed
        self.surface = fcl_object(self.triangles)
        self.lower, self.upper = self.triangles.min((0, 1)), self.triangles.max((0, 1))

    def encloses(self, point):
        """By the solid angle that the surface subtends."""
        if not (self.closed and (self.lower < point).all() and (point < self.upper).all()):
            return False
        rays = self.triangles - point
        rays /= np.linalg.norm(rays, axis=2, keepdims=True)
        angles = 2 * np.arctan2(np.linalg.det(rays), 1 + (rays * np.roll(rays, 1, axis=1)).sum((1, 2)))
        return abs(angles.sum()) > 2 * np.pi

    def distance(self, sweep, corner):
        return 0.0 if self.encloses(corner) else max(0.0, fcl.distance(self.surface, sweep))


def true_gap(space, oracles, start, end):
    gaps = []
    for part in space.body or [Capsule([0, 0, 0], [0, 0, 0], 0)]:
        corners = np.array([start + part.start, start + part.end, end + part.end, end + part.start])
        # FCL wants triangles with some area.
        sweep = fcl_object((corners + 1e-8 * np.eye(4, 3))[[[0, 1, 2], [0, 2, 3]]])
        gaps += [oracle.distance(sweep, corners[0]) - part.radius for oracle in oracles]
        if space.walls:
            gaps += [
                min((corners - space.walls.lower).min(), (space.walls.upper - corners).min()) - part.radius
            ]
    return min(gaps)


def random_obstacle(rng, kind):
    centre, size = rng.random(3), rng.uniform(0.02, 0.25, 3)
    if kind in ("box", "plate"):
        size[rng.integers(3)] *= 1 if kind == "box" else 1e-4
        return Oracle(Box(centre - size, centre + size), trimesh.creation.box(2 * size).triangles + centre)
    if kind == "cylinder":
        axis = size * rng.choice([-1, 0, 1], 3) + [0, 0, 0.001]
        ends, radius = np.array([centre - axis, centre + axis]), rng.uniform(0.0005, 0.15)
        return Oracle(Cylinder(*ends, radius), trimesh.creation.cylinder(radius, None, 256, ends).triangles)
    surface = {
        "ball": lambda: trimesh.creation.icosphere(2).triangles,
        "ring": lambda: trimesh.creation.torus(1.5, 0.4, 12, 6).triangles,
        "bowl": lambda: np.array([t for t in trimesh.creation.icosphere(1).triangles if t[0, 0] > 0]),
        "shards": lambda: rng.normal(size=(3, 3, 3)),
    }[kind]()
    triangles = (surface * size) @ Rotation.random(rng=rng).as_matrix() + centre
    return Oracle(Mesh(triangles), triangles, closed=kind in ("ball", "ring"))


@cache
def stock():
    rng = np.random.default_rng(0)
    kinds = ("box", "plate", "cylinder", "ball", "ring", "bowl", "shards")
    return [random_obstacle(rng, kind) for kind in kinds * 20]


def random_scene(rng):
    oracles = [stock()[n] for n in rng.choice(len(stock()), rng.integers(1, 6), replace=False)]
    joints = np.cumsum([np.zeros(3), *rng.normal(0, 0.06, (rng.integers(4), 3))], axis=0)
    body = [Capsule(joints[n], joints[n + 1], rng.uniform(0, 0.02)) for n in range(len(joints) - 1)]
    fixed, place = rng.permutation(3) < rng.choice([0, 0, 1, 2]), rng.random(3)
    space = FreeSpace(
        np.where(fixed, place, 0.0),
        np.where(fixed, place, 1.0),
        max_speed=rng.uniform(0.05, 1),
        acceleration=rng.uniform(0.5, 5),
        obstacles=[oracle.obstacle for oracle in oracles],
        body=body,
        margin=rng.choice([0, 0.002, 0.02, 0.08]),
        reaction_time=rng.choice([0, 0.1]),
        walls=Box(-0.2 * rng.random(3), 1 + 0.2 * rng.random(3)) if rng.random() < 0.3 else None,
    )
    return space, oracles


def judge(space, oracles, start, leg, planned):
    """What the oracle makes of the guard's verdict on one leg."""
    speed = min(leg.speed, np.sqrt(np.linalg.norm(leg.target - start) * space.acceleration))
    needed = space.margin + speed * space.reaction_time + speed**2 / (2 * space.acceleration)
    gap = true_gap(space, oracles, start, leg.target)
    try:
        space.check(start, leg)
    except Refused:
        if gap > needed + 2 * FACETS:
            return "clear legs refused"
        # Noise that puts the probe against an obstacle can spoil any plan.
        return (
            "plans refused" if planned and true_gap(space, oracles, start, start) > 2 * NOISE else "refused"
        )
    if gap >= needed:
        return "passed"
    before, after = (true_gap(space, oracles, point, point) for point in (start, leg.target))
    if gap <= 0 < before:
        return "contacts"
    if speed > 0.005 or before > space.gap_needed(0.005) + 0.0007:
        return "margins broken"
    retreats = gap > before - 0.0007 and after > min(before - FACETS, space.margin)
    return "backed away" if retreats else "retreats that near"


def trial(seed, routed):
    """The verdicts on one scene's legs: one at random, one as fast as allowed, and perhaps a route."""
    rng = np.random.default_rng(seed)
    space, oracles = random_scene(rng)
    start, *ends = rng.uniform(space.lower, space.upper, (9, 3))
    speeds = space.fastest(start, np.array(ends))
    verdicts = [judge(space, oracles, start, Leg(ends[0], rng.uniform(0.001, space.max_speed)), False)]
    tightest = np.where(speeds > 0, speeds, np.inf).argmin()
    plans = [[Leg(ends[tightest], speeds[tightest])]] if speeds.any() else []
    if routed:
        with suppress(Refused):
            plans.append(space.route(start, Leg(ends[speeds.argmin()], space.max_speed)))
            verdicts.append("routes")
    for legs in plans:
        for here, leg in zip([start, *(leg.target for leg in legs)], legs, strict=False):
            error = rng.normal(size=3)
            verdicts.append(judge(space, oracles, here + NOISE * error / np.linalg.norm(error), leg, True))
    return verdicts


def tally(scenes, routed_every):
    return Counter(verdict for seed in range(scenes) for verdict in trial(seed, seed % routed_every == 0))


def milliseconds(call, cases):
    """The median and the worst of the CPU times."""

    def attempt(case):
        with suppress(Refused):
            call(*case)

    times = [1000 * cpu_seconds(attempt, case) for case in cases]
    return f"{np.median(times):.3g}" + (f" ({max(times):.3g})" if len(times) > 1 else "")


def timings(upper, obstacles):
    space = FreeSpace(np.zeros(3), upper, 0.25, 2.0, obstacles, PROBE, 0.01, 0.1)
    points = np.random.default_rng(0).uniform(0, upper, (100_000, 3))
    build = milliseconds(space.contains, [[points[:1]]])
    clear = points[space.contains(points)]
    legs = [(start, Leg(end, 0.25)) for start, end in zip(clear[:50], clear[50:100], strict=True)]
    return [
        build,
        milliseconds(space.check, legs),
        milliseconds(space.fastest, [(start, points[:60]) for start in clear[:50]]),
        milliseconds(space.route, legs),
        milliseconds(space.contains, [[points]]),
        milliseconds(space.reachable, [(clear[0], points)]),
    ]


def main():
    print(f"`warm_up`: {milliseconds(warm_up, [()])} ms\n")
    scenes = 10_000
    counts = tally(scenes, routed_every=10)
    verdicts = "passed", "backed away", "refused", "routes", *FAULTS
    print_rows(f"In {scenes:,} scenes | Count", ((name, f"{counts[name]:,}") for name in verdicts))

    heights = np.random.default_rng(0).uniform(0, 0.16, (62, 18))
    elements = [
        Box([0.3 * i, 0.3 * j, 0], [0.3 * i + 0.05, 0.3 * j + 0.1, height])
        for (i, j), height in np.ndenumerate(heights)
    ]
    model = Mesh(trimesh.creation.icosphere(7).triangles * [0.3, 0.25, 0.08] + 0.5)
    spaces = [
        ("no obstacles", np.ones(3), []),
        ("1,116 boxes", np.array([18.3, 5.4, 0.5]), elements),
        (f"{len(model.triangles):,} triangles", np.ones(3), [model]),
    ]
    heading = "ms: median (worst) | Build | `check` | `fastest` | `route` | `contains` | `reachable`"
    print_rows(heading, ([name, *timings(upper, obstacles)] for name, upper, obstacles in spaces))


if __name__ == "__main__":
    main()
