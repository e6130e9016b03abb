"""Checks the statistics in a file that the `python_agrees_on_a_grid` test writes."""

import itertools
import json
import math
import sys

import numpy as np
from scipy import stats

with open(sys.argv[1]) as file:
    ours = json.load(file)

for (a, m), (b, n), p in ours["pairs"]:
    theirs = stats.fisher_exact([[a, m - a], [b, n - b]]).pvalue
    assert math.isclose(p, theirs, rel_tol=1e-7, abs_tol=1e-300), (a, m, b, n, p, theirs)

for (a, m), interval in ours["intervals"]:
    assert np.allclose(interval, stats.binomtest(a, m).proportion_ci(method="wilson"), atol=1e-9), (a, m)

# SciPy has no exact stratified test, so every table with the same margins is counted.
for first, second, n, p in ours["strata"]:
    totals = np.zeros(n * len(first) + 1)
    for table in itertools.product(range(n + 1), repeat=len(first)):
        totals[sum(table)] += np.prod(stats.hypergeom.pmf(table, 2 * n, np.add(first, second), n))
    assert math.isclose(p, totals[totals <= totals[sum(first)] * (1 + 1e-7)].sum()), (first, second)

for a, b, n, runs in ours["advice"]:
    drawn = np.random.default_rng(8).binomial(runs, [a / n, b / n], (1000, 2))
    power = np.mean([stats.fisher_exact([[x, runs - x], [y, runs - y]]).pvalue < 0.05 for x, y in drawn])
    assert 0.75 < power < 0.99, (a, b, runs, power)
    print(f"{a}/{n} against {b}/{n}: the advised {runs} runs show it {power:.0%} of the time")

print({name: len(values) for name, values in ours.items()}, "agree")
