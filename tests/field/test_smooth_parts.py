"""The smooth field's numerics, against slower and plainer ways to the same numbers."""

from dataclasses import replace

import numpy as np
import pytest

from smartair.field.smooth.averages import average, choose_hop, moments
from smartair.field.smooth.covariance import gram, whitener
from smartair.field.smooth.kernel import PARAMETERS, Kernel, observed_covariance
from smartair.field.smooth.learning import evidence
from smartair.field.smooth.pools import WIDTHS, Readings, pool, pooling
from smartair.field.smooth.posterior import Posterior
from smartair.field.smooth.ticks import Ticker


@pytest.fixture
def problem():
    random, n = np.random.default_rng(0), 120
    clock = np.where(np.arange(n) % 11, np.arange(n) * 1.0, np.nan)
    x, variance = random.random((n, 3)), random.uniform(0.01, 0.1, (n, 2))
    readings = Readings(x, random.normal(size=(n, 4)), variance, clock, random.uniform(0.5, 2, n), np.ones(2))
    kernel = Kernel.initial(np.ones(3), 2)
    p = {name: random.normal(0, 0.1, part.shape) for name, part in kernel.p.items()}
    return readings, replace(kernel, p=p | {"shear": p["shear"] * (1 - np.eye(3))})


@pytest.mark.parametrize("name", PARAMETERS)
def test_the_gradient_matches_differences(problem, name):
    readings, kernel = problem
    pools = pool(readings, readings.labels(50))
    step = 1e-6 * kernel.p[name]
    ahead, behind, here = (
        evidence(
            replace(kernel, p=kernel.p | {name: kernel.p[name] + sign * step}), pools, kernel.modes(pools.x)
        )
        for sign in (1, -1, 0)
    )
    assert (ahead[0] - behind[0]) / 2 == pytest.approx((here[1][name] * step).sum(), rel=1e-4)


def test_pooled_noise_is_the_pooled_covariance_of_the_rows(problem):
    readings, _ = problem
    label = readings.labels(30)
    pools, matrix = pool(readings, label), pooling(label, readings.weight).toarray()
    deviation, lag = (
        np.sqrt(readings.variance[:, 1] / readings.hops),
        abs(readings.clock - readings.clock[:, None]),
    )
    for w, width in enumerate(WIDTHS):
        correlation = np.nan_to_num(np.maximum(0, 1 - lag / width) / width) + np.diag(
            np.isnan(readings.clock)
        )
        found = np.zeros((30, 30))
        found[tuple(pools.pairs)] = found[tuple(pools.pairs[::-1])] = pools.parts[1, w]
        np.testing.assert_allclose(found, matrix @ (correlation * np.outer(deviation, deviation)) @ matrix.T)


def test_the_posterior_is_the_textbook_one(problem):
    readings, kernel = problem
    pools, x = pool(readings, readings.labels(80)), np.random.default_rng(1).random((300, 3))
    known, here = kernel.embed(pools.x), kernel.embed(x)
    covariance = observed_covariance(known, pools.pairs, kernel.noise(pools))
    gain = gram(*here, *known)[1] @ np.linalg.inv(covariance[1])
    variance = (gram(*here, *here)[1] - gain @ gram(*known, *here)[1]).diagonal()
    np.testing.assert_allclose(
        Posterior.of(kernel, readings, readings.labels(80)).mean(pools.y, [0, 1])(x)[:, 2:],
        gain @ pools.y[:, 2:],
        atol=1e-9,
    )
    np.testing.assert_allclose(
        Posterior.of(kernel, readings, readings.labels(80)).variance(x, [1])[:, 0], variance
    )
    np.testing.assert_allclose(whitener(covariance), np.linalg.inv(np.linalg.cholesky(covariance)), atol=1e-9)


def ticks_of(time, y):
    ticker = Ticker(0.01, 2)
    assert not list(ticker.add(time, np.outer(time, [0.1, 0, 0]), moments(y[:, None], None)))
    return ticker.ticks()


@pytest.mark.parametrize(("amplitude", "hop"), [(0, 0.03), (1, 0.125)])
def test_the_hop_is_the_period_of_shedding_if_there_is_any(amplitude, hop):
    time = np.arange(5000) / 250
    y = np.random.default_rng(0).normal(amplitude * np.sin(2 * np.pi * 8 * time), 0.3)
    assert choose_hop(ticks_of(time, y), 1, 0.03) == pytest.approx(hop, rel=0.05)


def test_averages_keep_a_gradient_exactly_across_gaps():
    time = np.flatnonzero(np.random.default_rng(0).random(4000) < np.sin(np.arange(4000) / 40)) / 500
    averages = average(ticks_of(time, 3 * time), 1, 0.03)
    np.testing.assert_allclose(averages.y[:, 0], 30 * averages.x[:, 0])
    assert 0 <= averages.x[:, 0].min() < averages.x[:, 0].max() < 0.8
