"""The examples that have stages, against what theory and mice itself say."""

import subprocess

import pytest


def test_only_stochastic_imputation_leaves_the_slope_unbiased(lab):
    lab.cli("new", "study", "--from", "missing-data")
    lab.cli("run", "study.yaml", "--replicates", 60)
    bias = lab.summary().query("measure == 'bias' and share == 0.5")
    z = (bias.value / bias.mcse).set_axis(bias.method + ", " + bias.imputed)
    assert z["Least squares, Regression"] > 4 and z["Huber, Regression"] > 4
    assert z.filter(regex="Stochastic|Full data").abs().max() < 4


POOLED = """
source("study.R")
set.seed(1)
imputed <- impute(mask(draw(100, 0.5), 0.4), "norm", 5)
usual <- summary(pool(with(imputed, lm(y ~ x))), conf.int = TRUE)[2, ]
stopifnot(all.equal(
  unname(unlist(pooled(imputed))), unname(unlist(usual[c("estimate", "2.5 %", "97.5 %")]))
))
"""


@pytest.mark.r
def test_the_example_in_r_pools_as_mice_does(lab):
    if subprocess.run(["Rscript", "-e", "find.package('mice')"], capture_output=True).returncode:
        pytest.skip("needs R's mice package")
    lab.cli("new", "study", "--from", "multiple-imputation")
    lab.write("check.R", POOLED)
    subprocess.run(["Rscript", "check.R"], cwd=lab.path, check=True)
    lab.run("--replicates", 10, "--workers", 1)
    rows = lab.rows()
    assert len(rows) == 60 and set(rows.status) == {"ok"}
    width = (rows.upper - rows.lower).groupby(rows.method).mean()
    assert width["Rubin's rules"] > width["One imputation"]
