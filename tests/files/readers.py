"""Readers of exported fields that share no code with the writers.

Each gives the columns with x varying fastest, their units, and the provenance as text.
"""

import csv
import re
import struct

import h5py
import numpy as np
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkIOGeometry import vtkTecplotReader
from vtkmodules.vtkIOLegacy import vtkDataSetReader
from vtkmodules.vtkIOXML import vtkXMLRectilinearGridReader


def _columns(arrays):
    grids = dict(
        zip("xyz", np.meshgrid(*(arrays[axis].ravel() for axis in "xyz"), indexing="ij"), strict=True)
    )
    return {name: array.ravel("F").astype(float) for name, array in (arrays | grids).items()}


def _split(headings):
    return dict(re.fullmatch(r"(\w+)(?: \[(.*)\])?", heading).groups("1") for heading in headings)


def netcdf(path):
    with h5py.File(path) as file:
        units = {name: file[name].attrs["units"] for name in file}
        return (
            _columns({name: file[name][:] for name in file}),
            units,
            {k: str(v).strip("[]") for k, v in file.attrs.items()},
        )


def vtk_grid(path):
    kinds = {".vtk": vtkDataSetReader, ".vtr": vtkXMLRectilinearGridReader, ".dat": vtkTecplotReader}
    reader = kinds[path.suffix.lower()]()
    reader.SetFileName(str(path))
    reader.Update()
    return reader.GetOutput().GetBlock(0) if path.suffix == ".dat" else reader.GetOutput()


def _point_data(grid):
    points, data = np.array([grid.GetPoint(i) for i in range(grid.GetNumberOfPoints())]), grid.GetPointData()
    arrays = {data.GetArrayName(i): vtk_to_numpy(data.GetArray(i)) for i in range(data.GetNumberOfArrays())}
    return dict(zip("xyz", points.T, strict=True)) | {
        name.split()[0]: array for name, array in arrays.items()
    }


def paraview(path):
    grid = vtk_grid(path)
    arrays = map(grid.GetFieldData().GetAbstractArray, range(grid.GetFieldData().GetNumberOfArrays()))
    texts = {each.GetName(): list(map(each.GetValue, range(each.GetNumberOfValues()))) for each in arrays}
    units = dict(line.split(": ") for line in texts.pop("units"))
    return _point_data(grid), units, {name: text for name, (text,) in texts.items()}


def tecplot(path):
    text = path.read_text(encoding="utf-8")
    about = dict(re.findall(r'(?m)^DATASETAUXDATA (\S+) = "([^"]*)"$', text))
    units = _split(re.findall(r'"([^"]*)"', text.splitlines()[1])) | dict.fromkeys(
        "xyz", about["unit_of_x_y_z"]
    )
    if "J=1, K=1" in text:  # VTK passes over a zone that is a line
        rows = np.loadtxt(text.partition("DATAPACKING=POINT\n")[2].splitlines())
        return dict(zip(units, rows.T, strict=True)), units, about
    return _point_data(vtk_grid(path)), units, about


def sheet(path):
    """The cells as text, by heading; and the lines above them."""
    with path.open(encoding="utf-8", newline="") as file:
        rows = list(csv.reader(file))
    about = {row[0][2:]: row[1] for row in rows if row[0].startswith("# ")}
    return {heading: cells for heading, *cells in zip(*rows[len(about) :], strict=True)}, about


def comma_separated(path):
    cells, about = sheet(path)
    units = _split(cells)
    numbers = ([float(cell or "nan") for cell in column] for column in cells.values())
    return dict(zip(units, map(np.array, numbers), strict=True)), units, about


def _elements(data):
    """The tagged elements of a level 5 MAT-file."""
    while data:
        kind, size = struct.unpack_from("<II", data)
        kind, size, start = (kind & 0xFFFF, kind >> 16, 4) if kind >> 16 else (kind, size, 8)
        yield kind, data[start : start + size]
        data = data[(start + size + 7) // 8 * 8 :]


def _matrix(data):
    (_, flags), (_, shape), (_, name), *rest = _elements(data)
    if flags[0] == 2:  # a struct
        (_, width), (_, names), *members = rest
        keys = np.frombuffer(names, f"S{int.from_bytes(width, 'little')}")
        value = {key.decode(): _matrix(member)[1] for key, (_, member) in zip(keys, members, strict=True)}
    elif flags[0] == 4:  # text
        value = rest[0][1].decode()
    else:
        numbers = np.frombuffer(rest[0][1], {2: "u1", 9: "<f8"}[rest[0][0]])
        value = numbers.reshape(np.frombuffer(shape, "<i4"), order="F")
    return name.decode(), value


def matlab(path):
    data = path.read_bytes()
    assert data.startswith(b"MATLAB 5.0") and data[126:128] == b"IM"
    arrays = dict(_matrix(element) for _, element in _elements(data[128:]))
    about, units, _ = map(arrays.pop, ("about", "units", "long_name"))
    texts = {key: value if isinstance(value, str) else f"{value.item():g}" for key, value in about.items()}
    return _columns(arrays), units, texts


READERS = {
    ".nc": netcdf,
    ".vtk": paraview,
    ".vtr": paraview,
    ".dat": tecplot,
    ".csv": comma_separated,
    ".mat": matlab,
}
