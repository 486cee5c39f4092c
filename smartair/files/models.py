"""STL models of what stands in the tunnel."""

import io

import numpy as np

from smartair.errors import BadInput
from smartair.motion.shapes import Mesh

MAX_TRIANGLES = 1_000_000
HEADER_BYTES, FACET_BYTES = 84, 50


def parse_stl(data: bytes, source: str, metres_per_unit: float) -> Mesh:
    """A binary or text STL file as one mesh, in metres, named `source`."""
    from trimesh.exchange import stl  # slow to import, and most rigs have no model

    stated = int.from_bytes(data[HEADER_BYTES - 4 : HEADER_BYTES], "little")
    binary = (len(data) - HEADER_BYTES) // FACET_BYTES == stated
    count = stated if binary else data.lower().count(b"endfacet")
    if count > MAX_TRIANGLES:
        raise BadInput(
            f"{source}: {count:,} triangles exceed the limit of {MAX_TRIANGLES:,}; export it coarser"
        )
    if not count:
        raise BadInput(f"{source}: no triangles found; it is empty, cut short or not an STL file")
    if binary:
        body = data[: HEADER_BYTES + FACET_BYTES * stated]
    else:  # only the solids' names can be other than ASCII, and they are not used
        body = io.TextIOWrapper(io.BytesIO(data), "ascii", "ignore").read().strip().encode()
    try:
        loaded = stl.load_stl(io.BytesIO(body))
        solids = loaded["geometry"].values() if "geometry" in loaded else [loaded]
        triangles = [solid["vertices"][solid["faces"]] for solid in solids]
    except ValueError:
        raise BadInput(f"{source}: each facet must have three vertices of three numbers") from None
    # trimesh passes over a solid that has no end, and the guard must not lose a part of a model.
    if sum(map(len, triangles)) != count or not (binary or b"endsolid" in body.rpartition(b"\n")[2].lower()):
        raise BadInput(f"{source}: the file is cut short or damaged; each solid must end with 'endsolid'")
    return Mesh(np.concatenate(triangles, dtype=float) * metres_per_unit, source)
