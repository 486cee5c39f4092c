import numpy as np
import pytest
import trimesh

from smartair.errors import BadInput
from smartair.files.models import MAX_TRIANGLES, parse_stl

BLOCK = trimesh.creation.box([100, 200, 300])
BINARY = BLOCK.export(file_type="stl")
TEXT = BLOCK.export(file_type="stl_ascii").encode()


@pytest.mark.parametrize(
    "data",
    [
        BINARY,
        b"solid" + BINARY[5:],
        BINARY + b"\0\0",
        TEXT,
        TEXT.upper(),
        TEXT.replace(b"\n", b"\r\n"),
        TEXT.replace(b"\n", b"\r"),
        b"\xef\xbb\xbf" + TEXT,
        TEXT.replace(b"solid", "solid Flügel".encode("cp1252")),
    ],
    ids=["binary", "header says solid", "padded", "text", "capitals", "CRLF", "CR", "BOM", "Windows name"],
)
def test_models_are_read_in_metres(data):
    mesh = parse_stl(data, "wing.stl", 0.001)
    assert mesh.name == "wing.stl"
    np.testing.assert_allclose(mesh.triangles, BLOCK.triangles / 1000)


def test_every_solid_of_a_file_is_read():
    assert len(parse_stl(TEXT + b"\n" + TEXT, "wing.stl", 1).triangles) == 24


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "no triangles"),
        (BINARY[:-10], "cut short"),
        (BINARY + BINARY, "not an STL file"),
        (b"x,y,z\n1,2,3\n", "not an STL file"),
        (TEXT[:-30], "cut short"),
        (TEXT + b"\n" + TEXT[:40], "cut short"),
        (TEXT.replace(b"vertex -50.0", b"vertex", 1), "three vertices of three numbers"),
        (TEXT.replace(b".0", b",0"), "three vertices of three numbers"),
        (TEXT.replace(b"vertex -50.0", b"vertex nan", 1), "finite"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_damaged_files_are_refused_by_name(data, message):
    with pytest.raises(BadInput, match=rf"wing\.stl.*{message}"):
        parse_stl(data, "wing.stl", 1)


def test_a_model_past_the_limit_is_refused():
    count = MAX_TRIANGLES + 1
    with pytest.raises(BadInput, match="limit of 1,000,000"):
        parse_stl(bytes(80) + count.to_bytes(4, "little") + bytes(50 * count), "wing.stl", 1)
