"""Print each rate over 150 to 4,000 replications, and fail if any is out of bounds."""

import sys

from tools.calibration import changes, comparison, conclusions, safeguards, settling, sizes
from tools.calibration.amounts import CURVES, OUTPUTS, searching, stopping
from tools.calibration.averages import mcse_over_spread
from tools.calibration.cases import CASES, TIES, coverage, disagreement
from tools.calibration.trends import (
    SKEWED,
    bends_to_the_last_point,
    invented_steps,
    level_over_mean,
    surge_outcomes,
)

held = []
for name, case in CASES.items():
    for published in (False, True):
        right, wrong = disagreement(case, published)
        held.append(right <= 0.02 and wrong >= case.power)
        kind = "published" if published else "exact"
        print(f"{name}, {kind}: disagrees {right:.1%} if right, {wrong:.1%} if wrong")
for tied in TIES:
    for replicates in (200, 1000):
        covered = coverage(tied, replicates)
        held.append(0.93 <= covered <= 0.97)
        print(f"{tied:.0%} ties of {replicates}: limits cover {covered:.1%}")
for name, ratio in mcse_over_spread(1000).items():
    held.append(abs(ratio - 1) <= 0.15)
    print(f"{name}: the MCSE is {ratio:.3f} times the true spread")
for name in OUTPUTS:
    found = stopping(name, 4000)
    held.append(found.holds)
    print(
        f"until, {name}: meets its target {found.met:.1%}, is biased by {found.bias:.2f} MCSE, "
        f"covers {found.covered:.1%}, and uses {found.used:.2f} times the ideal"
    )
for name, curve in CURVES.items():
    error, covered = searching(curve, 4000)
    held.append((curve.shared or error <= curve.most_error) and covered >= curve.least_cover)
    print(f"solve, {name}: the RMSE is {error:.2f} times the limit, and covers {covered:.1%}")
for replicates in (200, 2000):
    for shift in (1, 2.5):
        covered = sizes.adjusted_coverage(shift, replicates, 1000)
        held.append(0.93 <= covered <= 0.97)
        print(f"adjusted power, a shift of {shift} in {replicates}: limits cover {covered:.1%}")
for trials in (10, 25, 100):
    size = sizes.discrete_size(trials, 2000, 1000)
    held.append(abs(size - 0.05) <= 0.002)
    print(f"adjusted power, a binomial test of {trials}: the size is {size:.1%}")
for replicates in (50, 1049, 20_000):
    inside = sizes.inside_band(replicates, 1000)
    held.append(0.93 <= inside <= 0.97)
    print(f"qq, {replicates} uniform p-values: inside the band {inside:.1%}")
for holds, line in (*comparison.checks(4000), *conclusions.checks(1000), *safeguards.checks(1000)):
    held.append(holds)
    print(line)
for holds, line in (*changes.checks(1000), *settling.checks(4000)):
    held.append(holds)
    print(line)
for shape in ("flat", "line"):
    share = invented_steps(shape, 1000)
    held.append(share < 0.02)
    print(f"fit, {shape}: {share:.1%} have a step")
for name in SKEWED:
    ratio = level_over_mean(name, 1000)
    held.append(abs(ratio - 1) <= 0.05)
    print(f"fit, {name}: the trend is {ratio:.3f} times the mean")
for peak in (10, 30, 300, 3000):
    outcomes = surge_outcomes(peak, 150)
    held.append(not outcomes["ignored"])
    print(f"fit, a surge of {peak} SDs: {dict(outcomes)}")
share = bends_to_the_last_point(200)
held.append(share < 0.01)
print(f"fit, a wild last point: {share:.1%} bend to it")
sys.exit(0 if all(held) else f"{held.count(False)} of these are out of bounds")
