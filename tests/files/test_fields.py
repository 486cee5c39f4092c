import numpy as np
import pytest
import xarray
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkFiltersVerdict import vtkCellSizeFilter

from smartair.errors import BadInput, Refused
from smartair.files import fields
from smartair.files.fields import load_field, save_field
from tests.files.readers import READERS, vtk_grid

AWKWARD = '=HYPERLINK("x"), Zürich <&> 100%\\\nZONE I=1'


def field_of(shape):
    """Its values tell their place, and its last point is a hole."""
    axes = {axis: 1 + np.arange(size) / 8 for axis, size in zip("xyz", shape, strict=True)}
    x, y, z = np.meshgrid(*axes.values(), indexing="ij")
    hole = np.where((x == x.max()) & (y == y.max()) & (z == z.max()), np.nan, 1)
    columns = {
        "u": (hole * (x + 10 * y + 100 * z), "m/s"),
        "u_error": (hole * x / 64, "m/s"),
        "v": (hole * -y, "m/s"),
        "vorticity_x": (np.nan * x, "1/s"),
        "temperature": (hole * z, "°C"),
        "measured": (x + y + z < 3.2, "1"),
    }
    return xarray.Dataset(
        {
            name: (tuple("xyz"), values, {"units": unit, "long_name": name})
            for name, (values, unit) in columns.items()
        },
        {axis: (axis, values, {"units": "m", "long_name": axis}) for axis, values in axes.items()},
        {
            "source": "smartair, SIMULATED rig",
            "simulated": 1,
            "density": 1.2,
            "run_name": AWKWARD,
            "run_notes": "",
        },
    )


def written(tmp_path, suffix, shape=(2, 3, 4)):
    save_field(field_of(shape), tmp_path / f"my.field{suffix}", overwrite=False)
    assert [path.name for path in tmp_path.iterdir()] == [f"my.field{suffix}"]
    return tmp_path / f"my.field{suffix}"


@pytest.mark.parametrize("shape", [(2, 3, 4), (1, 3, 4), (3, 1, 2), (3, 2, 1), (1, 1, 5), (5, 1, 1)], ids=str)
@pytest.mark.parametrize("suffix", READERS)
def test_every_format_reads_back(tmp_path, monkeypatch, suffix, shape):
    monkeypatch.setattr(fields, "ROWS_AT_ONCE", 5)
    found, units, about = READERS[suffix](written(tmp_path, suffix, shape))
    x, y, z = (found[axis] for axis in "xyz")
    hole = np.prod(shape) - 1
    assert len(np.unique(np.c_[x, y, z], axis=0)) == hole + (suffix != ".dat")
    assert found["u"][:hole] == pytest.approx((x + 10 * y + 100 * z)[:hole])
    assert found["u_error"][:hole] == pytest.approx(x[:hole] / 64)
    assert found["measured"].tolist() == (x + y + z < 3.2).tolist()
    if suffix == ".dat":
        assert "vorticity_x" not in found
    else:
        assert np.isnan(found["u"][-1])
    assert [units[name] for name in ("x", "u", "u_error", "temperature")] == ["m", "m/s", "m/s", "°C"]
    assert (about["simulated"], about["density"], about["run_notes"]) == ("1", "1.2", "")
    assert "SIMULATED" in about["source"]


@pytest.mark.parametrize("suffix", READERS)
def test_a_persons_text_stays_text(tmp_path, suffix):
    changed = {
        ".csv": """'=HYPERLINK("x"), Zürich <&> 100%\\ ZONE I=1""",
        ".dat": "=HYPERLINK('x'), Zürich <&> 100%/ ZONE I=1",
    }
    assert READERS[suffix](written(tmp_path, suffix))[2]["run_name"] == changed.get(suffix, AWKWARD)


@pytest.mark.parametrize("suffix", [".vtk", ".vtr", ".VTR"])
def test_paraview_gets_the_velocity_as_its_vector(tmp_path, suffix):
    assert vtk_grid(written(tmp_path, suffix)).GetPointData().GetVectors().GetTuple(1) == (111.125, -1, 0)


def test_tecplot_gets_a_plane_as_a_surface_and_is_told_the_vector(tmp_path):
    save_field(field_of((1, 3, 5)).isel(z=slice(4)), path := tmp_path / "whole.dat", overwrite=False)
    _, units, about = READERS[".dat"](path)
    assert "I=3, J=4, K=1" in path.read_text(encoding="utf-8")
    assert list(units)[int(about["Common.VVar"]) - 1] == "v"


@pytest.mark.parametrize(("shape", "size"), [((3, 1, 4), "Area"), ((2, 3, 4), "Volume")])
def test_tecplot_gets_elements_that_fill_all_but_the_holes(tmp_path, shape, size):
    field = field_of(shape).roll(z=1)  # the hole is no longer the last point
    save_field(field, path := tmp_path / "holed.dat", overwrite=False)
    sizes = vtkCellSizeFilter()
    sizes.SetInputData(vtk_grid(path))
    sizes.Update()
    found = vtk_to_numpy(sizes.GetOutput().GetCellData().GetArray(size))
    assert found == pytest.approx([8.0 ** -np.squeeze(field.u).ndim] * 5)


def test_a_file_is_replaced_only_when_asked_and_only_whole(tmp_path):
    path = written(tmp_path, ".csv")
    before, field = path.read_bytes(), field_of((2, 2, 2))
    with pytest.raises(Refused, match="--force"):
        save_field(field, path, overwrite=False)
    with pytest.raises(KeyError):
        save_field(field.drop_vars("measured"), path, overwrite=True)
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (before, [path])
    save_field(field, path, overwrite=True)
    assert path.read_bytes() != before


def test_only_a_field_loads(tmp_path):
    path = written(tmp_path, ".nc")
    assert load_field(path).identical(field_of((2, 3, 4)))
    xarray.Dataset({"a": ("b", [1])}).to_netcdf(path, engine="h5netcdf")
    with pytest.raises(BadInput, match="not a field"):
        load_field(path)
    path.write_text("x,y")
    with pytest.raises(BadInput, match="does not open"):
        load_field(path)
    with pytest.raises(BadInput, match="there is no file"):
        load_field(tmp_path / "absent.nc")
