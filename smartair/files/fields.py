"""A field's Dataset, written in the format that the file's suffix names. docs/exports.md describes each."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from smartair.blocks import VELOCITY, Index, Mask
from smartair.errors import BadInput
from smartair.files.atomic import writing
from smartair.files.paraview import write_legacy_vtk, write_vtr
from smartair.files.sheets import heading, write_sheet

if TYPE_CHECKING:
    import xarray

AXES = ("x", "y", "z")
ROWS_AT_ONCE = 20_000
TECPLOT_STRING = 250  # characters
# Tecplot's, by their dimensions: the corners, numbered by their bits, go round a face, then round the next.
ELEMENTS = {2: ("FEQUADRILATERAL", [0, 2, 3, 1]), 3: ("FEBRICK", [0, 4, 6, 2, 1, 5, 7, 3])}


def writer_for(path: Path) -> Callable[[xarray.Dataset, Path], None]:
    if path.suffix.lower() not in WRITERS:
        raise BadInput(
            f"{path}: a field's file must end in .nc (NetCDF), .vtk or .vtr (ParaView), "
            ".dat or .tec (Tecplot), .csv or .mat (MATLAB)"
        )
    return WRITERS[path.suffix.lower()]


def save_field(field: xarray.Dataset, path: Path, overwrite: bool) -> None:
    write = writer_for(path)
    with writing(path, overwrite) as draft:
        write(field, draft)


def field_file(folder: Path) -> Path | None:
    """A run's own field; or, if it has none, the one last reprocessed."""
    found = [*folder.glob("field.nc")] or folder.glob("field-*.nc")
    return max(found, key=lambda path: path.stat().st_mtime, default=None)


def load_field(path: Path) -> xarray.Dataset:
    import xarray

    try:
        field = xarray.load_dataset(path, engine="h5netcdf")
    except FileNotFoundError:
        raise BadInput(f"there is no file {path}") from None
    except (OSError, ValueError) as error:
        raise BadInput(f"{path} does not open as NetCDF-4: {error}") from None
    if not (
        {"source", "simulated"} <= field.attrs.keys()
        and "measured" in field
        and field["measured"].dims == AXES
    ):
        raise BadInput(f"{path} is not a field that smartair wrote")
    return field


def _write_netcdf(field: xarray.Dataset, path: Path) -> None:
    field.to_netcdf(path, engine="h5netcdf")


def _write_matlab(field: xarray.Dataset, path: Path) -> None:
    from scipy.io import savemat

    arrays = {str(name): field[name] for name in field.variables}
    contents = {name: array.to_numpy() for name, array in arrays.items()}
    labels = {
        key: {name: array.attrs[key] for name, array in arrays.items()} for key in ("units", "long_name")
    }
    # MATLAB's integers round whatever they are multiplied with.
    about = {key: value if isinstance(value, str) else np.double(value) for key, value in field.attrs.items()}
    savemat(path, contents | labels | {"about": about}, appendmat=False, long_field_names=True)


def _write_csv(field: xarray.Dataset, path: Path) -> None:
    headings = _headings(field)
    blocks = ({headings[name]: column for name, column in rows.items()} for rows in _rows(field))
    write_sheet(path, field.attrs, blocks)


def _write_tecplot(field: xarray.Dataset, path: Path) -> None:
    """Tecplot's text has no NaN: empty variables, and the points in holes, are left out."""
    field = field.drop_vars([name for name, array in field.items() if array.isnull().all()])
    zone, elements = _zone(np.all([array.notnull() for array in field.values()], axis=0).squeeze())
    # ParaView, which reads these files too, knows the coordinates only by their bare names.
    headings, about = _headings(field) | {axis: axis for axis in AXES}, field.attrs | {"unit_of_x_y_z": "m"}
    title = ": ".join(str(about[key]) for key in ("source", "run_name", "table") if key in about)
    # These let Tecplot find the vector's components by itself.
    about |= {f"Common.{name.upper()}Var": n for n, name in enumerate(headings, 1) if name in VELOCITY}
    with path.open("w", encoding="utf-8", newline="\n") as file:
        print("TITLE =", _quoted(title), file=file)
        print("VARIABLES =", ", ".join(map(_quoted, headings.values())), file=file)
        for key, value in about.items():
            print("DATASETAUXDATA", key, "=", _quoted(value), file=file)
        print(f"ZONE T={_quoted(title)}, {zone}, DATAPACKING=POINT", file=file)
        for rows in _rows(field):
            table = np.column_stack(list(rows.values()))
            np.savetxt(file, table[~np.isnan(table).any(1)], "%.9g")
        np.savetxt(file, elements, "%d")


def _zone(known: Mask) -> tuple[str, Index]:
    """How the points that have values are joined: in order, or round holes by elements, given as corners."""
    if known.ndim > 1 and not known.all():
        kind, corners = ELEMENTS[known.ndim]
        numbers = known * known.T.cumsum().reshape(known.T.shape).T  # from 1, and 0 in a hole
        elements = sliding_window_view(numbers, (2,) * known.ndim).reshape(-1, len(corners))
        if len(whole := elements[elements.all(1)]):
            return f"NODES={known.sum()}, ELEMENTS={len(whole)}, ZONETYPE={kind}", whole[:, corners]
    sizes = known.shape if known.all() else [known.sum()]
    return "I={}, J={}, K={}".format(*sizes, 1, 1), np.empty(0, int)


def _quoted(value: object) -> str:
    """Text that can neither end its string nor start a line."""
    text = re.sub(r"[\s\x00-\x1f]+", " ", str(value)).replace('"', "'").replace("\\", "/")
    return f'"{text[:TECPLOT_STRING]}"'


def _headings(field: xarray.Dataset) -> dict[str, str]:
    return {name: heading(name, field[name].attrs["units"]) for name in (*AXES, *map(str, field.data_vars))}


def _rows(field: xarray.Dataset) -> Iterator[dict[str, np.ndarray]]:
    """A row for each grid point, with x varying fastest, and masks as 0 and 1."""
    shape = field["measured"].shape
    for first in range(0, field["measured"].size, ROWS_AT_ONCE):
        rows = np.arange(first, min(first + ROWS_AT_ONCE, field["measured"].size))
        index = np.unravel_index(rows, shape, order="F")
        columns = {axis: field[axis].to_numpy()[at] for axis, at in zip(AXES, index, strict=True)}
        yield columns | {str(name): 1 * array.to_numpy()[index] for name, array in field.items()}


WRITERS: dict[str, Callable[[xarray.Dataset, Path], None]] = {
    ".nc": _write_netcdf,
    ".vtk": write_legacy_vtk,
    ".vtr": write_vtr,
    ".dat": _write_tecplot,
    ".tec": _write_tecplot,
    ".csv": _write_csv,
    ".mat": _write_matlab,
}
