import numpy as np
import pytest
from scipy import optimize, stats

from smartair.field.comtree import linear, statistics


def table_of(a, b, classes):
    labels = [
        np.searchsorted(np.sort(c)[np.arange(1, classes) * len(c) // classes], c, "right") for c in (a, b)
    ]
    return stats.contingency.crosstab(*labels).count


@pytest.mark.parametrize("n", [20, 57, 400, 5000])
@pytest.mark.parametrize("ties", [False, True])
def test_independence_agrees_with_scipy(n, ties):
    columns = np.random.default_rng(n).normal(size=(5, n))
    columns[4] += 0.3 * columns[1] ** 2
    if ties:
        columns[:3] = columns[:3].round()
    statistic, p_values = statistics.independence(columns, np.sort(columns), 1e-8)
    for axis, target in np.ndindex(3, 2):
        table = table_of(columns[axis], columns[3 + target], statistics.class_count(n, 1e-8))
        expected = stats.chi2_contingency(table, correction=False)
        assert statistic[axis, target] == pytest.approx(expected.statistic, abs=1e-9)
        assert p_values[axis, target] == pytest.approx(expected.pvalue)


def test_classes_follow_cochran_for_few_samples_and_mann_and_wald_for_many():
    assert [statistics.class_count(n, 1e-8) for n in (20, 45, 1000, 5000)] == [2, 3, 6, 8]


@pytest.mark.parametrize("n", [20, 57, 400, 5000])
def test_normality_agrees_with_scipy(n):
    random = np.random.default_rng(n)
    rows = np.array([random.normal(5, 2, n), random.uniform(size=n), random.standard_t(8, n)])
    expected = [stats.shapiro(row).pvalue for row in rows]
    assert statistics.normality(np.sort(rows)) == pytest.approx(expected, rel=1e-3, abs=0)


def test_constant_residuals_pass_both_tests():
    columns = np.r_[np.random.default_rng(0).random((3, 100)), np.zeros((1, 100))]
    assert (statistics.independence(columns, np.sort(columns), 1e-8)[1] > 0.999).all()
    assert statistics.normality(columns[3:]) == [1]


def test_the_constrained_fit_is_the_least_squares_one():
    random = np.random.default_rng(1)
    size = np.array([1.0, 0.4, 2.0])
    terms = np.c_[np.ones(60), (random.random((60, 3)) - 0.5) * size]
    velocity = terms @ random.normal(size=(4, 3)) + random.normal(0, 0.1, (60, 3))
    rows = np.c_[terms, velocity]
    models, errors, _ = linear.fit((rows.T @ rows)[None], size[None], np.arange(3))
    best = optimize.minimize(
        lambda model: ((terms @ model.reshape(3, 4).T - velocity) ** 2).mean(0).sum(),
        np.zeros(12),
        constraints={"type": "eq", "fun": lambda model: np.trace(model.reshape(3, 4)[:, 1:])},
        tol=1e-14,
    )
    assert models[0].ravel() == pytest.approx(best.x, abs=1e-4)
    assert errors.sum() == pytest.approx(best.fun)
