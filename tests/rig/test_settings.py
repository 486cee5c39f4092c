from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from smartair.cli.options import EXAMPLES
from smartair.errors import BadInput
from smartair.rig.kinds import parse_job
from smartair.rig.settings import Rig
from smartair.settings import Document

VALUES = [
    "nan",
    "-inf",
    "-1",
    "0",
    "1e300",
    "true",
    '"text"',
    "[]",
    "[1, 2, 3, 4]",
    "{ a = 1 }",
    "1979-05-27",
]


@given(st.sampled_from(sorted(EXAMPLES.glob("*.toml"))), st.data())
def test_a_spoilt_file_is_read_or_refused_and_never_crashes(path, data):
    lines = path.read_text().splitlines()
    row = data.draw(st.sampled_from([n for n, line in enumerate(lines) if " = " in line]))
    spoilt = st.sampled_from(VALUES).map(lambda value: f"{lines[row].partition(' = ')[0]} = {value}")
    lines[row] = data.draw(spoilt | st.text(max_size=20))
    document = Document(path.name, "\n".join(lines), folder=path.parent)
    with suppress(BadInput):
        settings = document.parse(Rig) if "rig" in path.name else parse_job(document)
        assert "nan" not in repr(settings).replace("'", " ").split()


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    clean = EXAMPLES / "survey.toml"
    (saved := tmp_path / "survey.toml").write_text(clean.read_text(), "utf-8-sig", newline="\r\n")
    assert parse_job(Document.read(saved)) == parse_job(Document.read(clean))


def test_a_document_without_a_folder_reads_nothing_from_disk():
    with pytest.raises(BadInput, match="was not sent"):
        Document("rig", f"[probe]\ncalibration = '{EXAMPLES / 'simulated-probe.csv'}'").parse(Rig)


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge.toml").open("wb") as file:
        file.truncate(10**10)
    with pytest.raises(BadInput, match="larger than the limit"):
        Document.read(tmp_path / "huge.toml")
