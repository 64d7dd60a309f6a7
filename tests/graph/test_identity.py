"""A step is known by its code: it is free to move, and an edit to one leaves the others as they were.

In any text, `«old|new»` is what the edit replaces, and `$rare` is a number that it changes in one
call in a million. A file whose name comes out empty does not exist.
"""

import json
import re

import pytest

from simstudy.config.load import read_config
from simstudy.graph.code import find_code
from simstudy.graph.fingerprints import Fingerprints
from simstudy.report.kinds import KINDS
from tests.support.lab import assert_same

NUMPY = "import numpy as np\n"
OLS = "def ols(x): return np.mean(x)\n"
HUBER = "def huber(data): return {'x': ols(data)}\n"
DRAW = "def draw(rng, n): return rng.normal(size=n)\n"
R_OLS = "ols <- function(x) mean(x)\n"
R_HUBER = "huber <- function(data) c(x = ols(data))\n"
MOVED, RENAMED = "«fit|own».py:huber", "fit.py:«huber|robust»"
R_MOVED, R_RENAMED = "«fit|own».R:huber", "fit.R:«huber|robust»"


def file_renamed(above, value="0"):
    return MOVED, {"«fit|own».py": f"{NUMPY}{above}\ndef huber(data): return {{'x': {value}}}"}


def r_file_renamed(above, value="0"):
    return R_MOVED, {"«fit|own».R": f"{above}\nhuber <- function(data) c(x = {value})"}


def moved_out(above, below=HUBER, tools=""):
    old = f"{NUMPY}{OLS}«{HUBER}|»"
    return MOVED, {"fit.py": old, "«|own.py»": above + below, "tools.py": tools}


def r_moved_out(above):
    return R_MOVED, {"fit.R": f"{R_OLS}«{R_HUBER}|»", "«|own.R»": above + R_HUBER}


# Each is the method's `use`, the files, and perhaps the data's `use`.
FREE = {
    "renamed": (RENAMED, {"fit.py": NUMPY + OLS + HUBER.replace("huber", "«huber|robust»")}),
    "file renamed": file_renamed("K = [1]\nZ = np.sqrt(2)\nnp.seterr(all='raise')", "K[0] * Z"),
    "moved, with an import": moved_out("from fit import ols\n"),
    "moved, with a copy": moved_out(NUMPY + OLS),
    "R renamed": (R_RENAMED, {"fit.R": R_OLS + R_HUBER.replace("huber", "«huber|robust»")}),
    "R file renamed": r_file_renamed("library(stats)\nK <- sqrt(2)", "K"),
    "R moved, with source": r_moved_out("source('fit.R')\n"),
    "R moved, with a copy": r_moved_out(R_OLS),
}
TWO = {"a.py": "def f(): return 1", "b.py": "def f(): return 2"}
SHARING = "def draw(n):\n    {}\n    return n\n"
NOT_FREE = {
    "another helper of the same name": moved_out(NUMPY + OLS.replace("mean", "median")),
    "another library under the same name": moved_out(
        "import tools as np\n" + OLS, tools="def mean(x): return 9"
    ),
    "helper left behind": (
        MOVED,
        {
            "fit.py": "def abs(x): return 9\n«def huber(data): return {'x': abs(1)}|»",
            "«|own.py»": "def huber(data): return {'x': abs(1)}",
        },
    ),
    "imports swapped": (
        "fit.py:huber",
        TWO
        | {"fit.py": "import a as «p|q», b as «q|p»\ndef huber(data): return {'x': p.f() - q.f()}"},
    ),
    "import that comes to win": (
        "fit.py:huber",
        TWO
        | {"fit.py": "from «a|b» import f\nfrom «b|a» import f\nhuber = lambda data: {'x': f()}"},
    ),
    "other function of the file": (
        "fit.py:«f|g»",
        {"fit.py": "def f(data): return {'x': 1}\ndef g(data): return {'x': 2}"},
    ),
    "other function of a file that counts whole": (
        "fit.py:«f|g»",
        {"fit.py": "globals()\ndef f(data): return {'x': 1}\ndef g(data): return {'x': 2}"},
    ),
    "__file__": file_renamed("", "ord(__file__[-4])"),
    "__name__": file_renamed("K = __name__", "ord(K[-1])"),
    "generator made on import": (
        MOVED,
        {
            "fit.py": NUMPY
            + "G = np.random.default_rng(1)\n«def huber(data): return {'x': G.random()}|»",
            "«|own.py»": "from fit import G\ndef huber(data): return {'x': G.random()}",
        },
    ),
    "draw on import": file_renamed("K = np.random.normal()", "K"),
    "draw in a default": file_renamed("def f(k=np.random.normal()): return k", "f()"),
    "filter for one module": file_renamed(
        "import warnings\nwarnings.filterwarnings('error', module='fit')\n"
        "def f():\n    try: return warnings.warn('!') or 0\n    except Warning: return 1",
        "f()",
    ),
    "function that reads its name": (
        RENAMED,
        {
            "fit.py": "import sys\n"
            "def «huber|robust»(data): return {'x': len(sys._getframe().f_code.co_name)}"
        },
    ),
    "call to the old name": (
        "fit.py:«max|robust»",
        {"fit.py": "def «max|robust»(data, top=1): return {'x': max(1, 0)} if top else 9"},
    ),
    "copy of a list that the data fill": (
        MOVED,
        {
            "fit.py": "K = [0]\n"
            + SHARING.format("K[0] = 1")
            + "«def huber(data): return {'x': K[0]}|»",
            "«|own.py»": "K = [0]\ndef huber(data): return {'x': K[0]}",
        },
        "fit.py:draw",
    ),
    "copy of a global that the data set": (
        MOVED,
        {
            "fit.py": "K = 0\n"
            + SHARING.format("global K; K = 1")
            + "«def huber(data): return {'x': K}|»",
            "«|own.py»": "K = 0\ndef huber(data): return {'x': K}",
        },
        "fit.py:draw",
    ),
    "helper that the data's formula names": (
        MOVED,
        {
            "draw.py": "def draw(n): return 'y ~ clip(x)'",
            "«fit|own».py": "import sys\ndef clip(): return «1|2»\n"
            "def look(text): return getattr(huber, '__glob' + 'als__')[text[4:8]]()\n"
            "def huber(data): return {'x': look(data)}",
        },
        "draw.py:draw",
    ),
    "R helper of the same name": r_moved_out(R_OLS.replace("mean", "median")),
    "R S3 method left behind": (
        R_MOVED,
        {
            "fit.R": f"mean.numeric <- function(x) 9\n{R_OLS}«{R_HUBER}|»",
            "«|own.R»": R_OLS + R_HUBER,
        },
    ),
    "R other function of a file that counts whole": (
        "fit.R:«f|g»",
        {"fit.R": "ls()\nf <- function(data) c(x = 1)\ng <- function(data) c(x = 2)"},
    ),
    "R draw on loading": r_file_renamed("K <- runif(1)", "K"),
    "R function that reads its name": (
        R_RENAMED,
        {"fit.R": "«huber|robust» <- function(data) c(x = nchar(deparse(sys.call())))"},
    ),
    "R call to the old name": (
        "fit.R:«sum|robust»",
        {"fit.R": "«sum|robust» <- function(data, top = 1) if (top) c(x = sum(1, 0)) else 9"},
    ),
    "R name that masks another": (
        "fit.R:«huber|nchar»",
        {
            "fit.R": "«huber|nchar» <- function(data) if (is.list(data)) 9 else c(x = nchar(list(1)))"
        },
    ),
}


def write(lab, side, use, files, data="draw.py:draw", **config):
    def fill(text):
        text = re.sub(r"«(.*?)\|(.*?)»", lambda found: found[1 + side], text, flags=re.DOTALL)
        is_r = "<-" in text
        chance = "(runif(1) < 1e-6)" if is_r else "(np.random.random() < 1e-6)"
        return text.replace("$rare", f"{1 + side} * {chance}")

    for path in [*lab.path.glob("*.py"), *lab.path.glob("*.R")]:
        path.unlink()
    study = {"seed": 1, "replicates": 2, "factors": {"n": [3]}, "data": data, "methods": {"A": use}}
    yaml = json.dumps(study | config, ensure_ascii=False)
    for name, text in ({"draw.py": DRAW, "study.yaml": yaml} | files).items():
        if fill(name):
            lab.write(fill(name), fill(text))


def compared(lab, *case, **config):
    """The present fingerprints, the code before and after the edit, and the steps."""
    codes = []
    for side in (0, 1):
        write(lab, side, *case, **config)
        code = find_code(read_config(lab.path / "study.yaml", KINDS, {}))
        assert not code.problems
        fingerprints = Fingerprints(code, {})
        codes.append(fingerprints.codes[fingerprints.of_steps(code.steps)])
    return fingerprints, *codes, list(code.steps)


@pytest.mark.parametrize("kind", FREE)
def test_a_move_leaves_the_code_as_it_was(lab, kind):
    _, old, new, _ = compared(lab, *FREE[kind])
    assert old == new


@pytest.mark.parametrize("kind", NOT_FREE)
def test_a_move_that_can_take_effect_changes_the_code(lab, kind):
    fingerprints, old, new, _ = compared(lab, *NOT_FREE[kind])
    assert fingerprints.changes(old, new)


def marked(cases):
    return [pytest.param(one, marks=[pytest.mark.r] * one.startswith("R ")) for one in cases]


def rows_before_and_after(lab, *case):
    rows = []
    for side in (0, 1):
        write(lab, side, *case)
        lab.run("--workers", 1)
        rows.append(lab.rows(with_seconds=True))
    return rows


@pytest.mark.parametrize("kind", marked(FREE))
def test_a_run_after_a_move_reuses_every_row(lab, no_audit, kind):
    before, after = rows_before_and_after(lab, *FREE[kind])
    assert set(before.status) == {"ok"}
    assert_same(before, after)
    assert_same(lab.rows(), lab.computed("--workers", 1))


@pytest.mark.parametrize("kind", marked(NOT_FREE))
def test_each_of_those_moves_changes_the_rows_of_a_run(lab, no_audit, kind):
    before, after = rows_before_and_after(lab, *NOT_FREE[kind])
    assert {*before.status, *after.status} == {"ok"}
    assert (before.x != after.x).all()


@pytest.mark.parametrize("kind", marked(["moved, with a copy", "R moved, with a copy"]))
def test_a_move_is_recomputed_if_a_helper_differs_in_one_row_in_a_million(lab, no_audit, kind):
    use, files = FREE[kind]
    files = {name: text.replace("mean(x)", "mean(x) + $rare") for name, text in files.items()}
    before, after = rows_before_and_after(lab, use, files)
    assert (before.seconds != after.seconds).any()
    assert_same(before.drop(columns="seconds"), after.drop(columns="seconds"))


def test_the_code_tells_which_function_each_step_is_and_not_its_label(lab):
    files = {"fit.py": "def f(data): return 1\ndef g(data): return 2"}
    _, old, new, _ = compared(lab, "fit.py:«f|g»", files, "fit.py:«g|f»")
    assert old != new
    _, old, new, _ = compared(lab, "statistics:«mean|median»", {})
    assert old != new
    method = {"«A|B»": {"use": "fit.py:f", "grid": {"k": ["«x|z»"]}}}
    _, old, new, _ = compared(lab, "", files, methods=method)
    assert old == new


@pytest.mark.parametrize(
    ("case", "words"),
    [
        (moved_out("from fit import ols\n", HUBER.replace("'x'", "'y'")), ["own.py:huber"]),
        (NOT_FREE["another helper of the same name"], ["own.py:ols"]),
        (NOT_FREE["R helper of the same name"], ["own.R:ols"]),
        (NOT_FREE["__file__"], ["the name or the file of own.py:huber"]),
        (
            ("fit.py:huber", {"fit.py": NUMPY + OLS + HUBER + "«|np.seterr(all='raise')»"}),
            ["fit.py"],
        ),
    ],
)
def test_a_change_is_named_by_its_present_name(lab, case, words):
    fingerprints, old, new, _ = compared(lab, *case)
    assert fingerprints.changes(old, new) == words


def one_file(above, in_data, in_method):
    text = f"{NUMPY}{above}\ndef draw(n):\n    {in_data}\n    return n + $rare\n"
    text += f"def fit(data): return {{'x': {in_method}}}"
    return "study.py:fit", {"study.py": text}, "study.py:draw"


def one_r_file(above, in_data, in_method):
    text = f"{above}\ndraw <- function(n) {{ {in_data}; n + $rare }}\n"
    text += f"huber <- function(data) c(x = {in_method})"
    return "study.R:huber", {"study.R": text}, "study.R:draw"


APART = {
    "function, import and constant": one_file("K = (1, np.pi)\ndef f(k=K): pass", "f()", "f(K)"),
    "lists of their own": one_file("K = []\nL = []\nnp.seterr(all='warn')", "K.append(1)", "L"),
    "newly imported library": one_file("«|import pandas»", "«pass|pandas.NA»", "0"),
    "R function and constant": one_r_file("K <- 1\nf <- function() K", "f()", "f()"),
}
SHARED = {
    "list": one_file("K = []", "K.append(1)", "len(K)"),
    "list behind helpers": one_file("K = []\ndef f(): return K", "f().append(1)", "len(f())"),
    "alias": one_file("K = []\nL = K", "L.append(1)", "len(K)"),
    "list put in another": one_file("K = []\nL = []\nL.append(K)", "L[0].append(1)", "len(K)"),
    "list in a tuple": one_file("K = ([],)", "K[0].append(1)", "len(K[0])"),
    "global statement": one_file("K = 0", "global K; K = 1", "K"),
    "function's attribute": one_file("def f(): pass", "f.k = 1", "f.k"),
    "attribute set by a helper": one_file("def f(): pass\ndef g(h): h.k = 1", "g(f)", "f.k"),
    "mutable default": one_file("def f(k=[]): return k", "f().append(1)", "len(f())"),
    "cache": one_file("import functools\n@functools.cache\ndef f(): return []", "f()", "f()"),
    "class": one_file("class K: k = 0", "K.k = 1", "K.k"),
    "module's attribute": one_file("", "np.k = 1", "np.k"),
    "list left on a module": one_file("np.k = []", "np.k.append(1)", "len(np.k)"),
    "setattr": one_file("", "setattr(np, 'k', 1)", "np.k"),
    "environment": one_file("import os", "os.environ.update(K='1')", "os.getenv('K')"),
    "library's setting": one_file("", "np.set_printoptions(3)", "str(data)"),
    "sharing that the edit ends": one_file("K = []", "«K.append(1)|pass»", "len(K)"),
    "data that count whole": one_file("", "globals()", "0"),
    "method that counts whole": one_file("", "pass", "eval('0')"),
    "R superassignment": one_r_file("K <- 0", "K <<- 1", "K"),
    "R assign": one_r_file("K <- 0", "assign('K', 1, 1)", "K"),
    "R options": one_r_file("", "options(k = 1)", "getOption('k')"),
    "R environment": one_r_file("K <- new.env()", "K$k <- 1", "K$k"),
    "R object of a package": one_r_file("K <- utils::hashtab()", "K[[1]] <- 1", "K[[1]]"),
    "R sharing that the edit ends": one_r_file("K <- 0", "«K <<- 1|0»", "K"),
}


def kinds(roles):
    return {role.kind for role in roles}


@pytest.mark.parametrize("kind", APART)
def test_an_edited_step_that_shares_no_state_may_spare_the_next(lab, kind):
    fingerprints, *change = compared(lab, *APART[kind])
    assert kinds(fingerprints.unchanged_steps(*change)) == {"method"}
    assert "data" in kinds(fingerprints.sparing_steps(*change))


@pytest.mark.parametrize("kind", SHARED)
def test_a_step_that_shares_state_spares_nothing(lab, kind):
    fingerprints, *change = compared(lab, *SHARED[kind])
    assert "data" not in kinds(fingerprints.sparing_steps(*change))


@pytest.mark.parametrize(
    ("edited", "unchanged"),
    [("draw.py", set()), ("fit.py", {"data"}), ("score.py", {"data"})],
)
def test_what_a_file_does_on_import_counts_for_the_steps_that_it_reaches(lab, edited, unchanged):
    files = {"draw.py": DRAW, "fit.py": "def fit(data): pass", "score.py": "def f(result): pass"}
    files[edited] += f"\n{NUMPY}np.seterr(all='«warn|raise»')"
    fingerprints, *change = compared(lab, "fit.py:fit", files, score="score.py:f")
    assert kinds(fingerprints.unchanged_steps(*change)) == unchanged


def test_an_update_counts_for_the_steps_that_may_get_the_librarys_objects(lab):
    files = {"draw.py": "import pandas\ndef draw(): pandas.NA", "fit.py": "def fit(data): pass"}
    fingerprints, old, new, roles = compared(lab, "fit.py:fit", files)
    assert kinds(fingerprints.unchanged_steps(old | {"other": "1"}, new, roles)) == kinds(roles)
    assert not fingerprints.unchanged_steps(old | {"pandas": "1.0"}, new, roles)
    assert fingerprints.changes(old | {"pandas": "1.0"}, new) == ["pandas"]
