import numpy as np
import pytest

from smartair.probe.phase import Reference, Trigger, in_hindsight

TIME = np.arange(0, 20, 0.001)
STEP = np.full(len(TIME), 0.001)
NOISE = np.random.default_rng(0).normal(size=len(TIME))


def wandering(frequency):
    return 2 * np.pi * frequency * (TIME + 0.01 * np.sin(TIME))


def error_deg(found, truth, after):
    return np.degrees(np.abs(np.angle(np.exp(1j * (found - truth)))))[after < TIME]


@pytest.mark.parametrize("frequency", [1.3, 11, 47])
def test_a_noisy_reference_with_a_harmonic_gives_the_phase(frequency):
    truth = wandering(frequency)
    signal = 300 + np.cos(truth) + 0.3 * np.cos(2 * truth) + 0.3 * NOISE
    assert error_deg(Reference().add(TIME, STEP, signal)[0], truth, after=8).mean() < 5


@pytest.mark.parametrize("frequency", [1.3, 11, 23])
def test_a_trigger_gives_the_phase_of_the_lagged_flow(frequency):
    pulses = 5.0 * (wandering(frequency) % (2 * np.pi) < 0.6) + 0.1 * NOISE
    truth = wandering(frequency) - 2 * np.pi * frequency * 0.01
    assert error_deg(Trigger(lag=0.01).add(TIME, STEP, pulses)[0], truth, after=5).mean() < 5


def test_the_phase_is_unknown_when_the_pulses_stop():
    phase = Trigger(0).add(TIME, STEP, 5.0 * (TIME % 0.1 < 0.01) * (TIME < 10) + 0.1 * NOISE)[0]
    assert np.isfinite(phase[1000:10_000]).all()
    assert np.isnan(phase[10_100:]).all()


@pytest.mark.parametrize("signal", [NOISE, 0 * NOISE, np.nan * NOISE])
def test_a_channel_with_no_rhythm_gives_no_phase(signal):
    assert np.isnan(Reference().add(TIME, STEP, signal)[0]).all()
    assert np.isnan(Trigger(0).add(TIME, STEP, signal)[0]).mean() > 0.98


@pytest.mark.parametrize("trigger", [False, True])
def test_hindsight_keeps_the_amplitude_of_a_wave_whose_phase_wanders(trigger):
    cycles = 9 * TIME + 0.07 * np.cumsum(np.sqrt(9 * STEP) * NOISE)
    source = Trigger(0) if trigger else Reference()
    first, period = source.add(
        TIME, STEP, 1.0 * (cycles % 1 < 0.5) if trigger else np.cos(2 * np.pi * cycles)
    )
    phases = first, in_hindsight(TIME, first, period, trigger)
    lost_at_first, lost = (
        1 - np.abs(np.nanmean(np.exp(1j * (each - 2 * np.pi * cycles)))) for each in phases
    )
    assert lost < 0.04 < lost_at_first
