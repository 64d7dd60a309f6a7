"""What a manuscript takes from the results: quoted numbers, bare tables, and rivals for bold."""

import json
import shutil
import subprocess

import pytest

import simstudy

CODE = """
def known(data, n, replicate):
    assert n == 5 or replicate != 4
    return {"x": (replicate % 2 - n) / 100}
def oracle(data, replicate):
    return {"x": -1 - replicate % 2 / 100}
def far(data, replicate):
    return {"x": replicate % 2 / 100}
"""
METHODS = {"A": "study.py:known", "Oracle": "study.py:oracle", "Far 100% & $": "study.py:far"}
ENTRY = {"name": "T", "kind": "mean", "of": "x", "percent": ["mean"], "digits": 2, "plot": False}
NUMBERS = {
    "one": {"entry": "T", "method": "A", "at": {"n": 5}},
    "both_β-2": {"entry": "T", "measure": "mean", "method": "A"},
}
needs_latex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")


def study(lab, numbers=NUMBERS, **keys):
    lab.study(CODE, methods=METHODS, replicates=20, report=[ENTRY | keys], numbers=numbers)


def typeset(lab, body, inputs=("results/study/numbers.tex",)):
    preamble = "".join(rf"\input{{{name}}}" for name in inputs)
    start = rf"\documentclass{{article}}\usepackage{{booktabs}}{preamble}\begin{{document}}"
    lab.write("paper.tex", start + body + r"\end{document}")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
    return subprocess.run(command, cwd=lab.path, capture_output=True, text=True, errors="replace")


def test_numbers_read_as_their_table_does(lab):
    study(lab, hide=["mcse"])
    lab.cli("run", "study.yaml")
    # Half the values are −5% and half −4%, so the MCSE is √(5/19/20).
    texts = json.loads((lab.out / "numbers.json").read_text("utf-8"))
    assert [texts[name] for name in ("one", "one.mcse")] == ["−4.50", "0.11"]
    row = lab.summary().query("method == 'A' and n == 5").iloc[0]
    for part, limit in {"lower": row.mc_lower, "upper": row.mc_upper}.items():
        assert texts[f"one.{part}"] == f"{100 * limit:.2f}".replace("-", "−")
    assert texts["both_β-2"] == "−8.47 to −4.50†" and texts["both_β-2.min"] == "−8.47†"
    assert "both_β-2.mcse" not in texts and texts["both_β-2.replicates"] == "19 to 20"
    assert "−8.47†" in (lab.out / "report.md").read_text("utf-8")

    lab.cli("verify", "study.yaml")
    for name in ("numbers.tex", "numbers.json"):
        text = (lab.out / name).read_text("utf-8")
        (lab.out / name).write_text(text.replace("4.50", "4.40", 1), "utf-8")
        assert f"{name}:" in lab.refused("verify", "study.yaml", status=1)
        (lab.out / name).write_text(text, "utf-8")
    study(lab, {})
    lab.cli("report", "study.yaml")
    assert not list(lab.out.glob("numbers.*"))


@needs_latex
def test_latex_quotes_them_and_refuses_a_name_that_is_unknown_or_defined_twice(lab):
    study(lab, latex="tabular")
    lab.cli("run", "study.yaml")
    study(lab, {"other": NUMBERS["one"]})
    lab.cli("report", "results/study", "--out", "same")
    shutil.copytree(lab.out, lab.path / "second")
    lab.cli("report", "study.yaml", "--out", "second")
    bare = (lab.out / "tables/t.tex").read_text("utf-8")
    assert "caption" not in bare and "{table}" not in bare and "replicates" not in bare

    body = (
        r"\section{At \result{one}} $x = \result{one.mcse}$ \result{other}"
        r"\begin{table}\caption{\result{both_β-2}}\input{results/study/tables/t.tex}\end{table}"
        r"\sbox0{\result{one}}\sbox2{$-$4.50}\ifdim\wd0=\wd2\typeout{SAME}\fi\listoftables"
    )
    for _ in range(2):  # the second reads the caption back
        done = typeset(lab, body, ["results/study/numbers.tex", "second/numbers.tex"])
        assert done.returncode == 0 and "SAME" in done.stdout, done.stdout
    assert "There is no result onne" in typeset(lab, r"\result{onne}").stdout
    twice = typeset(lab, "x", ["results/study/numbers.tex", "same/numbers.tex"])
    assert twice.returncode and "one is defined twice" in twice.stdout


@pytest.mark.parametrize(
    ("numbers", "message"),
    [
        ({r"a}\input{x": NUMBERS["one"]}, "only letters, digits"),
        ({"a.mcse": NUMBERS["one"]}, "only letters, digits"),
        ({"a": {"entry": "U"}}, 'no entry is named "U"'),
        ({"a": {"entry": "T", "measure": "bias"}}, 'no measure "bias"'),
        ({"a": {"entry": "T", "method": "Orcle"}}, 'Did you mean "Oracle"'),
        ({"a": {"entry": "T", "at": {"n": 6}}}, 'no level of "n" called "6"'),
        ({"a": {"entry": "T", "where": {}}}, 'unknown key "where"'),
        ({"a": "T"}, "must be a mapping"),
    ],
)
def test_a_number_that_names_no_cell_is_refused_before_any_row(lab, numbers, message):
    study(lab, numbers)
    assert message in lab.refused("run", "study.yaml")
    assert not lab.out.exists()


def test_best_among_leaves_the_oracle_out_of_the_contest(lab):
    def best(command, **keys):
        study(lab, best=["mean"], better="lower", **keys)
        lab.cli(command, "study.yaml")
        return lab.summary().query("n == 5").is_best.astype(str).tolist()

    assert best("run") == ["False", "True", "False"]
    among = best("report", best_among=["A", "Far 100% & $"])
    assert among[::2] == ["True", "False"] and among[1] not in ("True", "False")
    assert "Only these compete: A, Far" in (lab.out / "report.md").read_text("utf-8")


@pytest.mark.parametrize(
    ("label", "heading"), [("Within 95% limits", "Within 95% limits, %"), ("Size (%)", "Size (%)")]
)
def test_a_heading_in_per_cent_says_so_once(lab, label, heading):
    study(lab)
    lab.run()
    keys = {"rows": ["n", "method"], "columns": ["measure"], "labels": {"measure": {"mean": label}}}
    assert list(simstudy.load(lab.out).table(name="T", **keys)) == [heading]
