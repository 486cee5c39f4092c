import contextlib
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from smartair.campaign.record import Record
from smartair.errors import BadInput
from smartair.files.records import encode_th, is_complete, parse_record, read_record


def record_of_length(samples):
    u, v, w, pressure = np.random.default_rng(samples).uniform(1, 9, (4, samples)).astype(np.float32)
    return Record(u, v, w, pressure, rate=1250.0)


def noisy_rows(*columns):
    return "\n".join(" ".join(f"{value:.4f}" for value in row) for row in zip(*columns, strict=True)).encode()


@given(st.integers(1, 5000))
def test_a_th_file_round_trips(samples):
    record = record_of_length(samples)
    read = parse_record(encode_th(record), "a.thB")
    for name in ("u", "v", "w", "pressure", "rate"):
        np.testing.assert_array_equal(getattr(read, name), getattr(record, name))


@pytest.mark.parametrize(
    "header",
    [
        struct.pack("<4idB", 1, 7, 4, 2, 600, 1),
        struct.pack("<4idB", 6401, 7, 0, 2, 600, 1),
        struct.pack("<4i3dB", 2, 7, 4, 2, 600, 1e5, 20, 1),
    ],
)
def test_older_formats_with_reference_pressure(header):
    record = parse_record(header + np.arange(1, 21, dtype="<f4").tobytes(), "a.THA")
    assert (record.u.tolist(), record.pressure.tolist()) == ([1, 2, 11, 12], [7, 8, 17, 18])
    assert record.rate == 600


def test_flow_from_behind_is_a_dropout_for_a_cobra_but_not_in_a_table():
    u = np.array([5.0, -1.0, 0.0, np.nan, 6.0])
    assert parse_record(encode_th(Record(u, rate=10.0)), "a.thA").valid.tolist() == [1, 0, 0, 0, 1]
    assert parse_record(b"u\n5\n-1\n0\nNaN\n-9999\n9.9e37\n", "a.csv").valid.tolist() == [1, 1, 0, 0, 0, 0]


def test_a_file_being_written_is_not_complete(tmp_path):
    data, path = encode_th(record_of_length(8)), tmp_path / "a.thA"
    assert not is_complete(path)
    for size in range(len(data)):
        path.write_bytes(data[:size])
        assert not is_complete(path)
    with pytest.raises(BadInput, match="cut short"):
        read_record(path)
    path.write_bytes(data)
    assert is_complete(path)


def test_other_tfi_files_are_refused(tmp_path):
    data = struct.pack("<i", 101) + bytes(100)
    (tmp_path / "a.thA").write_bytes(data)
    assert is_complete(tmp_path / "a.thA")
    with pytest.raises(BadInput, match="not velocities"):
        parse_record(data, "a.thA")


@given(st.integers(0, 64), st.binary(min_size=1, max_size=4))
def test_a_damaged_header_is_read_or_refused_cleanly(offset, damage):
    data = bytearray(encode_th(record_of_length(8)))
    data[offset : offset + len(damage)] = damage
    with contextlib.suppress(BadInput):
        assert len(parse_record(bytes(data), "a.thA")) == 8


def test_columns_by_name_and_rows_in_any_order():
    record = parse_record(b"Ps [kPa],W,Time (ms),U\n1,0.5,4,9\n2,0.25,1,8\n", "a.csv", rate=5.0)
    assert (record.times.tolist(), record.u.tolist()) == ([0.001, 0.004], [8, 9])
    assert (record.pressure.tolist(), record.v, record.rate) == ([2000, 1000], None, None)


def test_a_sonic_anemometers_temperature_is_not_time():
    assert parse_record(b"u,T\n5,20.1\n6,20.3\n7,20.2\n", "a.csv").times is None


def test_unnamed_columns_go_by_position_only_where_they_can_only_be_a_record():
    u, v = np.random.default_rng(0).normal([[9], [0]], 1, (2, 100))
    steps = np.arange(1, 101)
    assert parse_record(noisy_rows(u, v), "a").v == pytest.approx(v, abs=1e-4)
    assert parse_record(noisy_rows(steps / 100, u, v), "a").duration == pytest.approx(1)
    assert parse_record(noisy_rows(steps, u), "a", rate=50.0).duration == 2
    for columns in [(steps / 100, steps**0.2), (v, u), (u,) * 6]:
        with pytest.raises(BadInput, match="no header; say what they hold"):
            parse_record(noisy_rows(*columns), "a")


def test_a_real_cobra_file(shared):
    record = read_record(shared / "data/cobra/coarsegrid_center_50_2.thA")
    assert record.u[:2] == pytest.approx([11.055486, 10.62447])
    means = [series.mean() for series in (record.u, record.v, record.w, record.pressure)]
    assert means == pytest.approx([9.7954, -0.1471, 0.3292, 37.285], abs=1e-3)
    assert record.rate == 1250


@pytest.mark.parametrize(("given", "rate"), [(None, 200), (250, 250)])
def test_times_that_are_too_coarse_give_evenly_spaced_samples(given, rate):
    seconds = np.floor(0.4 + np.arange(1000) / 200)
    record = parse_record(b"t u\n" + noisy_rows(seconds, np.linspace(9, 11, 1000)), "a", rate=given)
    assert (record.times, record.rate) == (None, pytest.approx(rate))


def test_a_voltage_is_not_the_velocity_v():
    record = parse_record(b"t,u,V [V],P [mV]\n0,9,2.1,5\n1,11,2.2,5", "a")
    assert (record.u.tolist(), record.v, record.pressure) == ([9, 11], None, None)


def test_a_loggers_fill_values_are_dropouts():
    assert parse_record(b"u\n9\n-32768\n-9999\n11", "a").valid.tolist() == [1, 0, 0, 1]
