"""The intervals against published values, and their promises in simulation."""

from functools import cache
from itertools import chain, combinations

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import cfsolve
from cfsolve.analysis.audit import sampling
from cfsolve.analysis.audit.estimates import Mean, Sample, share_of, with_least_mean, with_least_median
from experiments import audit_statistics
from tests.analysis.audit.audit_cases import threshold_model


def sample(values, weights=None):
    weights = np.ones(len(values)) if weights is None else weights
    return Sample(np.asarray(values, dtype=float), np.asarray(weights, dtype=float), np.arange(len(values)))


@cache
def skewed(cut=0):
    """The record of an audit in which the costs are log-normal, and a few rows have no plan."""
    random = np.random.default_rng(0)
    debt = random.lognormal(4, 1.3, 1500).round() * random.choice([1, -1], 1500, p=[0.6, 0.4])
    rows = pd.DataFrame({"debt": debt, "barred": random.random(1500) < 0.04}).astype(int)
    model = threshold_model(rows.columns, [-1, -1e6], -0.5 - cut)
    explainer = cfsolve.Explainer(model, cfsolve.Schema.infer(rows, mutable=["debt"]))
    return cfsolve.audit(explainer, rows, np.zeros(len(rows)), 1, n_jobs=1).record


@pytest.mark.parametrize("seed", range(20))
def test_least_mean_and_median_are_the_least_over_all_subsets(seed):
    random = np.random.default_rng(seed)
    sizes = random.integers(5), random.integers(1, 6)
    certain, optional = (sample(random.integers(0, 9, size), random.integers(1, 4, size)) for size in sizes)
    subsets = chain.from_iterable(combinations(range(optional.size), size) for size in range(optional.size + 1))
    joined = [certain.joined(optional.take(np.array(subset, dtype=int))) for subset in subsets]
    repeated = [np.repeat(each.values, each.weights.astype(int)) for each in joined if each.size]
    assert with_least_mean(certain, optional).mean() == pytest.approx(min(map(np.mean, repeated)))
    assert with_least_median(certain, optional).median() == min(map(np.median, repeated))


@pytest.mark.parametrize(("count", "total"), [(0, 7), (3, 20), (40, 40), (499, 1000)])
def test_the_intervals_of_shares_agree_with_scipy(count, total):
    test = stats.binomtest(count, total)
    assert sampling.wilson(count, total) == pytest.approx(tuple(test.proportion_ci(method="wilson")))
    assert sampling.exact_share(count, count, total, 0.005)[2:] == pytest.approx(tuple(test.proportion_ci(0.99)))


def test_newcombes_own_example():
    gap = sampling.difference(share_of(56, 56, 70), share_of(48, 48, 80))
    assert (gap.ci_low, gap.ci_high) == pytest.approx((0.0524, 0.3339), abs=1e-4)


def test_the_interval_of_a_ratio_is_near_the_usual_one_and_agrees_with_the_difference():
    expected = stats.contingency.relative_risk(204, 1000, 90, 1200).confidence_interval()
    found = sampling.ratio(share_of(204, 204, 1000), share_of(90, 90, 1200))
    assert found[2:] == pytest.approx(tuple(expected), rel=0.01)
    for count in range(41):
        pair = share_of(count, count, 40), share_of(0, 0, 25)
        assert (sampling.ratio(*pair).ci_low > 1) == (sampling.difference(*pair).ci_low > 0)


@pytest.mark.parametrize("size", [10, 31, 500])
def test_the_rank_that_bounds_a_median_keeps_its_chance(size):
    for tail in (0.025, 0.001):
        assert stats.binom.cdf(sampling.median_rank(size, tail) - 1, size, 0.5) <= tail


def test_a_large_samples_interval_is_hardly_wider_than_the_normal_one():
    values = sample(np.random.default_rng(0).exponential(size=5000))
    figure = Mean(values, values, ceiling=values.values.max()).figure
    assert 1 <= (figure.ci_high - figure.ci_low) / (2 * 1.96 * stats.sem(values.values)) < 1.1


@pytest.mark.parametrize("shares", [(0.95, 0.05), (0.5, 0.3, 0.1, 0.07, 0.03)])
def test_random_groups_seldom_give_a_finding(shares):
    assert audit_statistics.false_findings(skewed(), shares, 600, 60, np.random.default_rng(0)) <= 0.05


@pytest.mark.parametrize(("reference_plans", "tilted"), [(30, True), (300, False)])
def test_intervals_cover_with_30_skewed_costs(reference_plans, tilted):
    covered = audit_statistics.coverage(skewed(), 30, reference_plans, 150, np.random.default_rng(0), tilted)
    assert min(covered.values()) >= 0.93


def test_paired_intervals_cover():
    covered, false = audit_statistics.paired(skewed(), skewed(20), 400, 60, np.random.default_rng(0))
    assert covered >= 0.93
    assert false <= 0.05
