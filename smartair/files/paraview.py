"""A field as a VTK rectilinear grid. Units and provenance are text in the file's field data."""

from __future__ import annotations

from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

import numpy as np
from pyevtk.vtk import VtkFile, VtkRectilinearGrid

from smartair.blocks import VELOCITY, Array

if TYPE_CHECKING:
    import xarray


def write_vtr(field: xarray.Dataset, path: Path) -> None:
    axes, arrays = {axis: field[axis].to_numpy() for axis in "xyz"}, _point_data(field)
    extent = {"start": (0, 0, 0), "end": tuple(len(axis) - 1 for axis in axes.values())}
    file = VtkFile(str(path.with_suffix("")), VtkRectilinearGrid)
    file.openGrid(**extent).openElement("FieldData")
    for name, texts in _field_data(field).items():
        codes = np.frombuffer(b"".join(text + b"\0" for text in texts), np.int8)
        file.xml.openElement("Array").addAttributes(type="String", Name=name, NumberOfTuples=len(texts))
        file.xml.addAttributes(format="ascii").addText(" ".join(map(str, codes))).closeElement("Array")
    file.closeElement("FieldData")
    file.openPiece(**extent).openElement("Coordinates")
    for name, axis in axes.items():
        file.addData(name, axis)
    file.closeElement("Coordinates")
    file.openData("Point", vectors="velocity" if "velocity" in arrays else None)
    for name, components in arrays.items():
        file.addHeader(name, "float64", field["measured"].size, len(components))
    file.closeData("Point")
    file.closePiece()
    file.closeGrid()
    file.openAppendedData()
    for numbers in chain(axes.values(), map(_by_point, arrays.values())):
        # `appendData` would make a Python object of each number.
        file.xml.stream.writelines([np.uint64(numbers.nbytes).data, numbers.data])
    file.save()
    Path(file.filename).replace(path)  # pyevtk chooses the suffix's letter case


def write_legacy_vtk(field: xarray.Dataset, path: Path) -> None:
    with path.open("wb") as file:

        def put(line: str, numbers: Array | None = None) -> None:
            file.write(f"{line}\n".encode())
            if numbers is not None:
                file.writelines([numbers.astype(">f8").data, b"\n"])

        put(f"# vtk DataFile Version 3.0\n{quote(field.attrs['source'], ' ,:')}\nBINARY")
        put("DATASET RECTILINEAR_GRID")
        about, arrays = _field_data(field), _point_data(field)
        put(f"FIELD about {len(about)}")
        for name, texts in about.items():
            put(f"{name} 1 {len(texts)} string")
            # Each text follows its length, whose top bits say that it takes four bytes.
            file.write(b"".join((1 << 30 | len(text)).to_bytes(4) + text for text in texts) + b"\n")
        put("DIMENSIONS {} {} {}".format(*field["measured"].shape))
        for axis in "xyz":
            put(f"{axis.upper()}_COORDINATES {field.sizes[axis]} double", field[axis].to_numpy())
        put(f"POINT_DATA {field['measured'].size}")
        if "velocity" in arrays:
            put("VECTORS velocity double", _by_point(arrays.pop("velocity")))
        put(f"FIELD values {len(arrays)}")
        for name, components in arrays.items():
            put(f"{name} 1 {field['measured'].size} double", _by_point(components))


def _point_data(field: xarray.Dataset) -> dict[str, list[Array]]:
    """The components of each array. In the vector, one that was never measured is 0."""
    grids = {str(name): array.to_numpy() for name, array in field.items()}
    arrays = {name: [grid] for name, grid in grids.items()}
    if sum(name in grids for name in VELOCITY) > 1:
        arrays["velocity"] = [grids.get(name, np.zeros(grids["measured"].shape)) for name in VELOCITY]
    return arrays


def _by_point(components: list[Array]) -> Array:
    """A copy, with x varying fastest: made for one array at a time, as a field can fill the memory."""
    return np.stack([grid.T for grid in components], -1, dtype=float).ravel()


def _field_data(field: xarray.Dataset) -> dict[str, list[bytes]]:
    texts = {str(key): [str(value)] for key, value in field.attrs.items()}
    texts["units"] = [f"{name}: {array.attrs['units']}" for name, array in field.variables.items()]
    return {name: [line.replace("\0", " ").encode() for line in lines] for name, lines in texts.items()}
