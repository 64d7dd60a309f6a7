"""Stages and named set-ups together with each other feature, against a plain run on one worker."""

import itertools
import math
import shutil

import pandas as pd
import pytest

import simstudy

PYTHON = """
import time
def design(rng, n):
    return rng.uniform(0.9, 1.1, n)
def truths(design, rng):
    return {"scale": design.mean() + rng.uniform(0, 0.01)}
def noise(rng, design):
    return design * rng.normal(size=design.size)
def shift(data, truths, effect):
    return data + effect * truths["scale"]
def jitter(shifted, rng):
    return shifted + rng.normal(0, 0.3, shifted.size)
def clip(shifted, replicate, effect, fault):
    if fault and replicate == 3 and effect == 1 and shifted.size == 2:
        time.sleep(60) if fault == "hang" else 1 / 0
    return shifted.clip(-2, 2)
def z_test(cleaned):
    x = cleaned.mean(axis=-1)
    return {"x": x, "rejected": x * cleaned.shape[-1] ** 0.5 > 1.645}
def strict(cleaned):
    return {"x": cleaned.mean() + 1, "rejected": cleaned.mean() * cleaned.size**0.5 > 2.326}
"""
R = """
design <- function(n) runif(n, 0.9, 1.1)
truths <- function(design) list(scale = mean(design) + runif(1, 0, 0.01))
shift <- function(data, truths, effect) data + effect * truths$scale
jitter <- function(shifted) shifted + rnorm(length(shifted), 0, 0.3)
strict <- function(cleaned) {
  list(x = mean(cleaned) + 1, rejected = mean(cleaned) * sqrt(length(cleaned)) > 2.326)
}
"""
# A search makes many rounds, so it meets each of the slow features apart from the others.
STUDIES = [
    "R batch timeout shards dask replay keep verify best average_over",
    "batch until solve replay keep verify average_over",
    "timeout dask until solve",
    "R until solve",
    "until best",
]
REFUSED = {
    "shards until": "shard",
    "shards solve": "shard",
    "solve best": "can be compared with numbers, but not with each other",
}


def write_study(lab, features, is_plain=False):
    """The plain study has no batches, and an error where the other has a timeout."""
    file = "steps.R" if "R" in features else "study.py"
    batch = "batch" in features and not is_plain
    clip = {"use": "study.py:clip", "with": {"fault": ""}}
    if "timeout" in features:
        clip |= {"with": {"fault": "error" if is_plain else "hang"}, "timeout": 0.5}
    study = {
        "replicates": 110,  # two blocks
        "factors": {"n": [2], "effect": [1, 1.5]},
        "setup": {"truths": f"{file}:truths", "design": f"{file}:design"},
        "data": "study.py:noise",
        "stages": {
            "shifted": {"use": f"{file}:shift", "batch": batch},
            "cleaned": {"Jittered": f"{file}:jitter", "Clipped": clip},
        },
        "methods": {"Z": {"use": "study.py:z_test", "batch": batch}, "Strict": f"{file}:strict"},
    }
    entry, measure, target = {"kind": "mean", "of": "x"}, "mean", 0.06
    if "solve" in features:
        study["factors"] = {"effect": [1]}
        study["solve"] = {"for": "n", "between": [2, 8], "of": "rejected", "target": 0.5}
        study["replicates"] = 200
        entry, measure, target = {"kind": "solution", "measures": ["solution"]}, "solution", 0.6
    if "until" in features:
        study["replicates"] = {"until": {measure: target}, "max": 5000}
    if "best" in features:
        entry |= {"best": [measure], "better": "lower"}
    if "average_over" in features:
        entry["average_over"] = ["cleaned"]
    lab.write("steps.R", R)
    lab.study(PYTHON, **study, report=[entry])


def comparable(rows):
    rows = rows.assign(status=rows.status == "ok").drop(columns="message")
    return rows.sort_values(["effect", "n", "cleaned", "method", "replicate"], ignore_index=True)


def try_together(lab, features, address=None):
    write_study(lab, features, is_plain=True)
    plain = lab.computed("--workers", 1)
    write_study(lab, features)
    flags = ["--scheduler", address] if "dask" in features else ["--workers", 2]
    if "shards" in features:
        for shard in ("1/2", "2/2"):
            lab.run("--shard", shard, *flags)
    said = lab.cli("run", "study.yaml", *flags).stderr
    assert ("Nothing to compute" in said) == ("shards" in features)
    rows = lab.rows()
    pd.testing.assert_frame_equal(comparable(rows), comparable(plain), rtol=1e-12)
    assert set(rows.status) == ({"ok", "timeout"} if "timeout" in features else {"ok"})
    check_summary(lab.summary(), rows, features)
    if "replay" in features:
        for _, row in rows.query("cleaned == 'Jittered'").groupby("method").tail(1).iterrows():
            at = {name: row[name] for name in ("n", "effect", "cleaned")}
            again = simstudy.replay(
                lab.path / "study.yaml", method=row.method, replicate=row.replicate, at=at
            )
            assert again.outputs["x"] == row.x
            assert again.stages["cleaned"].mean() + (row.method == "Strict") == pytest.approx(row.x)
    if "verify" in features:
        shutil.move(lab.out / ".cache", lab.path / "cache")
        assert " 0 different" in lab.cli("verify", "study.yaml").stderr
        shutil.move(lab.path / "cache", lab.out / ".cache")
    if "keep" in features:
        for path in (lab.path / "study.py", lab.path / "steps.R"):
            path.write_text(path.read_text().replace("data + effect *", "data + 1 * effect *"))
        # Each of the two methods is judged at each of the stage's two alternatives.
        assert lab.run("--keep", *flags).count("recomputed, and are the same") == 4
        pd.testing.assert_frame_equal(lab.rows(), rows)


def check_summary(summary, rows, features):
    if "best" in features:
        assert set(summary.query("is_best == True").method) == {"Z"}
    if "solve" in features:  # the power is a half where the mean is at the critical value
        assert summary.value.notna().all()
        ideal = summary.method.map({"Z": 1.645, "Strict": 2.326}) ** 2
        assert (summary.value / ideal).between(0.5, 2).all()
        return
    means = rows.groupby(["effect", "method", "cleaned"]).x.mean()
    if "average_over" in features:
        means = means.groupby(["effect", "method"]).mean()
    found = summary.query("measure == 'mean'").set_index(means.index.names).value
    assert found.to_dict() == pytest.approx(means.to_dict())


@pytest.mark.parametrize(
    "features", [pytest.param(one, marks=[pytest.mark.r] if "R" in one else []) for one in STUDIES]
)
def test_features_work_together_on_a_study_with_stages(lab, request, features):
    address = request.getfixturevalue("cluster")[0] if "dask" in features else None
    try_together(lab, features.split(), address)


@pytest.mark.parametrize("features", REFUSED)
def test_a_pair_that_cannot_work_is_refused(lab, features):
    write_study(lab, features.split())
    flags = ["--shard", "1/2"] if "shards" in features else []
    assert REFUSED[features] in lab.refused("run", "study.yaml", *flags)


def test_the_studies_cover_every_pair():
    pairs = {
        frozenset(pair)
        for features in (*STUDIES, *REFUSED)
        for pair in itertools.combinations(features.split(), 2)
    }
    assert len(pairs) == math.comb(12, 2) and len(frozenset.union(*pairs)) == 12
