"""A field as a VTK rectilinear grid. Units and provenance are text in the file's field data."""

from pathlib import Path
from urllib.parse import quote

import numpy as np
import xarray
from pyevtk.vtk import VtkFile, VtkRectilinearGrid

from smartair.blocks import VELOCITY, Array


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
    for name, rows in arrays.items():
        file.addHeader(name, rows.dtype.name, *rows.shape)
    file.closeData("Point")
    file.closePiece()
    file.closeGrid()
    for array in (*axes.values(), *arrays.values()):
        file.appendData(array.ravel())
    file.save()
    Path(file.filename).replace(path)  # pyevtk chooses the suffix's letter case


def write_legacy_vtk(field: xarray.Dataset, path: Path) -> None:
    with path.open("wb") as file:

        def put(line: str, numbers: Array | None = None) -> None:
            file.write(f"{line}\n".encode())
            if numbers is not None:
                file.write(numbers.astype(">f8").tobytes() + b"\n")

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
            put("VECTORS velocity double", arrays.pop("velocity"))
        put(f"FIELD values {len(arrays)}")
        for name, rows in arrays.items():
            put(f"{name} 1 {len(rows)} double", rows)


def _point_data(field: xarray.Dataset) -> dict[str, Array]:
    """(points, components), with x varying fastest. In the vector, a component never measured is 0."""
    arrays = {
        str(name): array.to_numpy().astype(float).reshape(-1, 1, order="F") for name, array in field.items()
    }
    if sum(name in arrays for name in VELOCITY) > 1:
        arrays["velocity"] = np.hstack([arrays.get(name, 0 * arrays["measured"]) for name in VELOCITY])
    return arrays


def _field_data(field: xarray.Dataset) -> dict[str, list[bytes]]:
    texts = {str(key): [str(value)] for key, value in field.attrs.items()}
    texts["units"] = [f"{name}: {array.attrs['units']}" for name, array in field.variables.items()]
    return {name: [line.replace("\0", " ").encode() for line in lines] for name, lines in texts.items()}
