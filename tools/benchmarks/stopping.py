"""Stopping on claims, against the smallest fixed count that shows the same claims as often.

A pilot gives each cell's share. From those, 5,000 imagined studies give the chance that stopping
shows every claim, and the fixed count with that chance. Then both are really run, and timed.
"""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from scipy import stats

import simstudy
from simstudy.config.claim_keys import Claim
from simstudy.stats import until
from simstudy.stats.agreement import ALPHA
from tools.benchmarks.commands import HERE, SIMSTUDY, new_folder, run_command
from tools.benchmarks.measure import at_most, cpu_seconds, run

MOST, PILOT, IMAGINED, SEEDS = 16_000, 2000, 5000, (1, 2, 3)
# A fixed count need show the claims no more often than this, or near-certainty would flatter us.
OFTEN_ENOUGH = 0.99

STUDIES = {
    "coverage in meta-analyses": {
        "factors": {"k": [3, 5, 10, 30], "tau2": [0.1, 0.3]},
        "data": "steps.py:trials",
        "methods": {
            "Wald": {"use": "steps.py:meta_analysis", "with": {"hartung_knapp": False}},
            "HK": {"use": "steps.py:meta_analysis", "with": {"hartung_knapp": True}},
        },
        "claims": [
            {"method": "Wald", "below": 0.95},
            {"method": "HK", "at": {"k": 30}, "between": [0.925, 0.975]},
        ],
    },
    "power of a logistic regression": {
        "factors": {"n": [580], "risk": [0.1, 0.2, 0.4], "odds_ratio": [2, 2.25, 2.5]},
        "data": "steps.py:trial",
        "methods": {"LR": "steps.py:likelihood_ratio_test"},
        "claims": [{"above": 0.8}],
    },
    "coverage of a skewed mean": {
        "factors": {"n": [15, 30, 60, 120], "shape": [1, 4]},
        "data": "steps.py:costs",
        "methods": {"t": "steps.py:t_interval", "Bootstrap": "steps.py:bootstrap_interval"},
        "claims": [
            {"method": "t", "between": [0.9, 0.975]},
            {"method": "Bootstrap", "at": {"n": [15, 30]}, "below": 0.95},
        ],
    },
}


def _chance_to_show(claims, rows, factors, levels_by_count):
    """The chance that each condition shows all its claims at one of these counts."""
    rng, chance = np.random.default_rng(0), 1.0
    for levels, own in rows.groupby(factors):
        hits = own.pivot(index="replicate", columns="method", values="hit")
        patterns, counts = np.unique(hits, axis=0, return_counts=True)
        place = dict(zip(factors, (np.asarray(level).item() for level in levels), strict=True))
        totals, before, is_shown = 0, 0, False
        for count, level in levels_by_count.items():
            totals = (
                totals + rng.multinomial(count - before, counts / counts.sum(), IMAGINED) @ patterns
            )
            shown = [
                total > stats.binom.isf(level, count, bound)
                if side == "above"
                else total < stats.binom.ppf(level, count, bound)
                for method, total in zip(hits, totals.T, strict=True)
                for claim in claims
                if claim.is_about(place | {"method": method})
                for side, bound in claim.bounds([])
            ]
            before, is_shown = count, is_shown | np.all(shown, axis=0)
        chance *= is_shown.mean()
    return chance


def _rival(claims, rows, factors):
    """The chance that stopping shows the claims, and the least fixed count that has it, to 3%."""
    levels = dict.fromkeys(until.looks(MOST), until.EARLY_LEVEL) | {MOST: until.LAST_LEVEL}
    chance = _chance_to_show(claims, rows, factors, levels)
    for count in np.geomspace(100, MOST, 170).astype(int):
        if _chance_to_show(claims, rows, factors, {count: ALPHA}) >= min(chance, OFTEN_ENOUGH):
            break
    return chance, count


def _side_by_side(ours, theirs, folder):
    """Time two lists of commands at once on the same cores, so that drift hits both alike."""

    def in_turn(commands):
        return [cpu_seconds(command, folder) for command in commands]

    with ThreadPoolExecutor(2) as threads:
        return list(threads.map(in_turn, (ours, theirs)))


def claims(quick):
    for name, study in list(STUDIES.items())[: 1 if quick else None]:
        given = [{"measure": "mean"} | claim for claim in study["claims"]]
        config = {key: value for key, value in study.items() if key != "claims"} | {
            "seed": 0,
            "replicates": {"until": {"claims": True}, "max": 10 if quick else MOST},
            "report": [{"kind": "mean", "of": "hit", "claims": given}],
        }
        with new_folder() as folder:
            shutil.copy(HERE / "claimed_studies.py", folder / "steps.py")
            (folder / "study.yaml").write_text(json.dumps(config))
            run(run_command("study.yaml", 10 if quick else PILOT, "--no-report"), folder)
            rows = simstudy.load(folder / "results" / "study").replicates
            chance, count = _rival(
                list(map(Claim.model_validate, given)), rows, [*study["factors"]]
            )
            stop = [SIMSTUDY, "run", "study.yaml", "--fresh", "--no-report", "--seed"]
            rival = run_command("study.yaml", 10 if quick else count, "--no-report")
            ours, theirs = _side_by_side(
                [[*stop, str(seed)] for seed in SEEDS], [[*rival, "--out", "fixed"]] * 2, folder
            )
        fixed = np.mean(theirs)
        each = ", ".join(f"{seconds:.0f}" for seconds in ours)
        detail = f"{each} s of CPU against {fixed:.0f} s for {count:,}; shown in {chance:.0%}"
        yield at_most(
            f"Stopping over a fixed count: {name}", np.mean(ours) / fixed, 0.5, "×", detail
        )
