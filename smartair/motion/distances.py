"""How near a moving line comes to triangles, boxes and cylinders.

A line that moves straight sweeps a parallelogram. Its distance from a convex piece is found by the
iteration of Gilbert, Johnson and Keerthi. The answer is always the width of a slab that separates
the two, so an iteration that ends early errs on the safe side.
"""

import math

import numpy as np

from smartair.blocks import Array, Index, Mask
from smartair.compiled import kernel

Vector = tuple[float, float, float]
Triple = tuple[Vector, Vector, Vector]

# A piece is three vectors: three corners; lower, upper, unused; or start, end, (radius, 0, 0).
TRIANGLE, BOX, CYLINDER = range(3)
TOLERANCE = 1e-7  # metres
ITERATIONS = 64


@kernel()
def _row(rows: Array, i: int) -> Vector:
    return rows[i, 0], rows[i, 1], rows[i, 2]


@kernel()
def _step(a: Vector, t: float, b: Vector) -> Vector:
    return a[0] + t * b[0], a[1] + t * b[1], a[2] + t * b[2]


@kernel()
def _dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@kernel()
def _cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@kernel()
def _shorter(a: Vector, b: Vector) -> Vector:
    return a if _dot(a, a) <= _dot(b, b) else b


@kernel()
def _nearest_on_line(a: Vector, edge: Vector) -> Vector:
    along, length = -_dot(a, edge), _dot(edge, edge)
    return a if along <= 0 else _step(a, 1.0 if along >= length else along / length, edge)


@kernel()
def _nearest_on_triangle(a: Vector, b: Vector, c: Vector) -> Vector:
    """The point nearest to the origin. Corners may coincide."""
    ab, bc, ca = _step(b, -1.0, a), _step(c, -1.0, b), _step(a, -1.0, c)
    normal = _cross(ab, bc)
    area = _dot(normal, normal)
    if (
        area > 1e-20 * _dot(ab, ab) * _dot(bc, bc)
        and _dot(_cross(a, ab), normal) > 0
        and _dot(_cross(b, bc), normal) > 0
        and _dot(_cross(c, ca), normal) > 0
    ):
        return _step((0.0, 0.0, 0.0), _dot(a, normal) / area, normal)
    return _shorter(_nearest_on_line(a, ab), _shorter(_nearest_on_line(b, bc), _nearest_on_line(c, ca)))


@kernel()
def _lowest(kind: int, piece: Triple, up: Vector) -> Vector:
    """The point of a piece that lies furthest against `up`."""
    a, b, c = piece
    if kind == BOX:
        return a[0] if up[0] > 0 else b[0], a[1] if up[1] > 0 else b[1], a[2] if up[2] > 0 else b[2]
    low = a if _dot(a, up) < _dot(b, up) else b
    if kind == TRIANGLE:
        return low if _dot(low, up) < _dot(c, up) else c
    axis = _step(b, -1.0, a)
    outward = _cross(axis, _cross(axis, up))
    length = math.sqrt(_dot(outward, outward))
    return _step(low, c[0] / length, outward) if length > 0 else low


@kernel()
def _highest(sweep: Triple, up: Vector) -> Vector:
    """The same, along `up`, for a parallelogram given as a corner and two edges."""
    corner, line, travel = sweep
    corner = _step(corner, 1.0, line) if _dot(line, up) > 0 else corner
    return _step(corner, 1.0, travel) if _dot(travel, up) > 0 else corner


@kernel()
def _distance(kind: int, piece: Triple, sweep: Triple, reach: float) -> float:
    """Never more than the distance, and equal to it where that is below `reach`."""
    a = b = c = up = _step(piece[0], -1.0, sweep[0])
    length, slab = math.sqrt(_dot(up, up)), 0.0
    for _ in range(ITERATIONS):
        if length - slab < TOLERANCE:
            break
        new = _step(_lowest(kind, piece, up), -1.0, _highest(sweep, up))
        slab = max(slab, _dot(new, up) / length)
        if slab >= reach:
            break
        without_a = _nearest_on_triangle(new, b, c)
        without_b = _nearest_on_triangle(new, a, c)
        without_c = _nearest_on_triangle(new, a, b)
        up = _shorter(without_c, _shorter(without_b, without_a))
        a, b, c = (new, a, b) if up == without_c else (new, a, c) if up == without_b else (new, b, c)
        before, length = length, math.sqrt(_dot(up, up))
        if length > before - 1e-16:
            break
    return slab


@kernel()
def _box_distance(lower: Vector, upper: Vector, sweep: Triple, reach: float) -> float:
    """As `_distance`, with a quick answer where the sweep's own bounding box is enough."""
    corner, line, travel = sweep
    squared = 0.0
    for k in range(3):
        low = corner[k] + min(line[k], 0.0) + min(travel[k], 0.0)
        high = corner[k] + max(line[k], 0.0) + max(travel[k], 0.0)
        squared += max(lower[k] - high, low - upper[k], 0.0) ** 2
    if squared >= reach * reach or _dot(line, line) + _dot(travel, travel) == 0:
        return math.sqrt(squared)
    return _distance(np.int64(BOX), (lower, upper, upper), sweep, reach)  # type: ignore[arg-type]


@kernel()
def lower_gaps(
    tree: tuple[Array, Array, Index, Index, Array, Index],
    part: tuple[Vector, Vector, float],
    moves: tuple[Array, Array],
    among: Mask,
    floor: float,
    gaps: Array,
    owners: Index,
) -> None:
    """Where a capsule's move comes nearer to a piece than `gaps`, write that gap and the piece's owner.

    Only the owners in `among` count, and the search of a move ends at the first gap below `floor`.
    """
    lower, upper, leaves, kinds, pieces, owner = tree
    offset, line, radius = part
    starts, travels = moves
    nodes, bounds = np.empty(64, np.intp), np.empty(64)
    for i in range(len(gaps)):
        sweep = _step(_row(starts, i), 1.0, offset), line, _row(travels, i)
        nodes[0], bounds[0], waiting = 1, 0.0, 1
        while waiting and gaps[i] >= floor:
            waiting -= 1
            node, reach = nodes[waiting], gaps[i] + radius - TOLERANCE
            if bounds[waiting] >= reach:
                continue
            if node < len(leaves):
                left, right = 2 * node, 2 * node + 1
                near = _box_distance(_row(lower, left), _row(upper, left), sweep, reach)
                far = _box_distance(_row(lower, right), _row(upper, right), sweep, reach)
                nodes[waiting], nodes[waiting + 1] = (right, left) if near < far else (left, right)
                bounds[waiting], bounds[waiting + 1] = max(near, far), min(near, far)
                waiting += 2
                continue
            for slot in range(leaves.shape[1]):
                k = leaves[node - len(leaves), slot]
                if k >= 0 and among[owner[k]]:
                    piece = _row(pieces, 3 * k), _row(pieces, 3 * k + 1), _row(pieces, 3 * k + 2)
                    gap = _distance(kinds[k], piece, sweep, gaps[i] + radius) - radius
                    if gap < gaps[i] - TOLERANCE:
                        gaps[i], owners[i] = gap, owner[k]


@kernel()
def _passes_above(a: Vector, b: Vector, c: Vector) -> bool:
    """Whether a triangle crosses the z axis above the origin."""
    wa, wb, wc = _cross(b, c)[2], _cross(c, a)[2], _cross(a, b)[2]
    crosses = (wa > 0 and wb > 0 and wc > 0) or (wa < 0 and wb < 0 and wc < 0)
    return crosses and (wa * a[2] + wb * b[2] + wc * c[2]) * wa > 0


@kernel()
def mark_enclosed(
    tree: tuple[Array, Array, Index, Index, Array, Index], shells: Index, points: Array, enclosed: Mask
) -> None:
    """Mark the points from which a ray upwards crosses some shell an odd number of times.

    `shells` holds a random key for each triangle's shell, so that even crossings cancel shell by shell.
    """
    lower, upper, leaves, _, pieces, _ = tree
    nodes = np.empty(64, np.intp)
    for i in range(len(points)):
        # A nudge far below any clearance keeps the ray off the edges of models drawn on a grid.
        point = _step(_row(points, i), 1e-9, (math.pi, math.e, 0.0))
        x, y, z = point
        nodes[0], waiting, odd = 1, 1, 0
        while waiting:
            waiting -= 1
            node = nodes[waiting]
            low, high = _row(lower, node), _row(upper, node)
            if not (low[0] <= x <= high[0] and low[1] <= y <= high[1] and z <= high[2]):
                continue
            if node < len(leaves):
                nodes[waiting], nodes[waiting + 1] = 2 * node, 2 * node + 1
                waiting += 2
                continue
            for slot in range(leaves.shape[1]):
                k = leaves[node - len(leaves), slot]
                if k >= 0 and _passes_above(
                    _step(_row(pieces, 3 * k), -1.0, point),
                    _step(_row(pieces, 3 * k + 1), -1.0, point),
                    _step(_row(pieces, 3 * k + 2), -1.0, point),
                ):
                    odd ^= shells[k]
        enclosed[i] = odd != 0
