"""A definition or an annotation counts for a step if it can take effect, and otherwise does not.

In any text, `$k` is a number that the edit changes, and `«old|new»` is text that it replaces.
`$rare` is zero, but for one call in a million, so that no audit would find the edit.
"""

import re
import subprocess

import pytest

from simstudy.config.load import read_config
from simstudy.graph.code import find_code
from simstudy.report.kinds import KINDS
from tests.support.lab import assert_same

HELPER = "helper <- function(...) $rare\n"
# Each is the body of `fit`, the code above it, and any other files.
R_TRAPS = {
    "helper of a helper": ("outer_one()", HELPER + "outer_one <- function() helper()"),
    "default argument": ("g()", HELPER + "g <- function(k = helper()) k"),
    "name in backticks": ("`helper`()", HELPER),
    "name in a raw string": ("sapply(1, r'-(helper)-')", HELPER),
    "constant": ("K * (runif(1) < $chance)", "K = c(a = $k)"),
    "S3 method": ("mean(structure(1, class = 'z'))", "mean.z <- function(x) $rare"),
    "operator": ("1 %o% 2", "`%o%` <- function(a, b) $rare"),
    "replacement": ("{ z <- 1; top(z) <- 2; z }", "'top<-' <- function(x, value) $rare"),
    "pasted name": ("sapply(1, paste0('hel', intToUtf8(c(112, 101, 114))))", HELPER),
    "formatted name": ("sapply(1, sprintf('%slper', 'he'))", HELPER),
    "name in another case": ("sapply(1, tolower('HELPER'))", HELPER),
    "name of short pieces": ("sapply(1, paste0('g', '_', 1))", "g_1 <- function(x) $rare"),
    "formula": ("model.frame(~ helper())[[1]]", HELPER),
    "formula as text": ("coef(lm('helper() ~ 1'))", HELPER),
    "mask of what a formula calls": (
        "model.frame(~ pi)[[1]]",
        "list <- function(...) lapply(c(...), function(z) $rare)",
    ),
    "get": ("get($hidden)()", HELPER),
    "get as a value": ("lapply($hidden, get)[[1]]()", HELPER),
    "get by a string": ("do.call('get', list($hidden))()", HELPER),
    "match.fun": ("match.fun($hidden)()", HELPER),
    "do.call": ("{ z <- $hidden; do.call(z, list()) }", HELPER),
    "eval": ("eval(parse(text = $hidden))()", HELPER),
    "mget": ("mget($hidden, inherits = TRUE)[[1]]()", HELPER),
    "global environment": (".GlobalEnv[[$hidden]]()", HELPER),
    "environment of a function": ("environment(fit)[[$hidden]]()", HELPER),
    "ls": ("length(ls(1)) * (runif(1) < $chance)", "«|unused <- 1»"),
    "later definition": ("helper()", "helper <- function() 0\n" + HELPER),
    "definitions that swap": ("K * (runif(1) < $chance)", "«K <- 1; K <- 2|K <- 2; K <- 1»"),
    "definition moved past a use": (
        "L * (runif(1) < $chance)",
        "K <- 1\n«L <- K; K <- 2|K <- 2; L <- K»",
    ),
    "condition on the line before": (
        "K * (runif(1) < $chance)",
        "K <- 1\nif (FALSE)\n«unused <- 0|»\nK <- 2",
    ),
    "body on the next line": ("helper()", "helper <- function()\nif (FALSE) 0 else\nz <- $rare"),
    "chain of assignments": ("helper()", "unused <- " + HELPER),
    "assignment in a constant": ("K * (runif(1) < $chance)", "unused <- c((K = $k))"),
    "assignment to the right": ("helper()", "(function() $rare) -> helper"),
    "superassignment on loading": ("K", "put <- function() K <<- $rare\nunused <- put()"),
    "sourced file": ("helper()", "source('lib.R')", {"lib.R": HELPER}),
    "named by a sourced file": ("g()", HELPER + "source('g.R')", {"g.R": "g <- \\() helper()"}),
    "named by an unknown file": (
        "g()",
        HELPER + "source(paste0('g', '.R'))",
        {"g.R": "g <- function() helper()"},
    ),
    "value of a sourced file": (
        "g()",
        "g <- source('lib.R')$value",
        {"lib.R": "unused <- function() $rare"},
    ),
}
# Each is the code above `fit`, which calls `used`.
R_HARMLESS = {
    "unused function": HELPER,
    "new function": "«|other <- \\(x) get(x)»",
    "new constant": "«|SIZES = list(a = c(1e-3, -2L), b = 'z', TRUE)»",
    "helper of an unused function": HELPER + "other <- function()\n  helper()",
    "moved definition": "«A <- 1; B <- 2|B <- 2; A <- 1»\nprint(A + B)",
    "unused function of a sourced file": "source('lib.R')",
    "beside spelled names": HELPER + "get('pi'); do.call(rbind, list(call = 1)); list()$call",
    "beside a short string": HELPER + "paste('e', 'p')",
}
# Each stands above a step that calls `g`.
ANNOTATED = "def g(x: «int|float» = 1): return x\n"
PYTHON_TRAPS = {
    "read directly": ANNOTATED + "K = g.__annotations__",
    "type hints": ANNOTATED + "from typing import get_type_hints as hints\nK = hints(g)",
    "signature": ANNOTATED + "import inspect\nK = inspect.signature(g)",
    "handed to a library": ANNOTATED + "import pydantic\ng = pydantic.validate_call(g)",
    "handed on under another name": "import pydantic\nfrom lib import g as h\ng = pydantic.validate_call(h)",
    "handed on from a module": "import pydantic, lib\ng = pydantic.validate_call(lib.g)",
    "helper of compiled code": ANNOTATED + "import torch\nh = torch.jit.script(lambda: g())",
    "found in globals": ANNOTATED + "K = globals()",
    "decorated": "import pydantic\n@pydantic.validate_call\n" + ANNOTATED,
    "calls something": "K = []\ndef g(x: K.append($k) = 1): return K",
    "indexes an object": "import collections\nK = collections.defaultdict(int)\ndef h(x: K[$k]): pass\ng = K.copy",
    "alias that is read": "T = «int|float»\ndef g(x: T = 1): return x\nK = g.__annotations__",
    "dataclass": "from dataclasses import *\n@dataclass\nclass g:\n    x: «int|InitVar» = 1",
    "named tuple": "from typing import NamedTuple\nclass g(NamedTuple):\n    x«: int|» = 1",
    "default beside an annotation": "def g(x: int = $k): return x",
}
PYTHON_HARMLESS = {
    "changed": ANNOTATED,
    "added": "def g(x«|: int», *more«|: 'str'»)«| -> list[int] | None»: return x",
    "added with an import": "«|import numpy as np»\ndef g(x«|: np.ndarray»): return x",
    "class that only an annotation names": "class T: K = $k\ndef g(x: T): return x",
    "in another file": "import lib\ndef g(): return lib.g()",
}


def write(lab, files, side, chance="1e-6"):
    for name, text in files.items():
        text = re.sub(r"«(.*?)\|(.*?)»", rf"\{1 + side}", text)
        text = text.replace("$rare", "$k * (runif(1) < $chance)").replace("$chance", chance)
        text = text.replace("$hidden", f"intToUtf8(c{tuple(b'helper')})")
        lab.write(name, text.replace("$k", str(1 + side)))


def is_seen(lab, files, use="fit.R:fit", **config):
    """Whether the edit changes the digest of the method's code."""
    lab.study(**{"methods": {"A": use}} | config)
    digests = []
    for side in (0, 1):
        write(lab, files, side)
        code = find_code(read_config(lab.path / "study.yaml", KINDS, {}))
        assert not code.problems
        digests += [step.digest for role, step in code.steps.items() if role.label == "A"]
    before, after = digests
    return before != after


def r_files(body, above, others=None):
    return {"fit.R": f"{above}\nfit <- function(data) {body}\n"} | (others or {})


@pytest.mark.parametrize("kind", R_TRAPS)
def test_an_r_definition_that_can_take_effect_counts(lab, kind):
    assert is_seen(lab, r_files(*R_TRAPS[kind]))


@pytest.mark.r
def test_each_of_those_edits_does_take_effect_in_r(lab):
    for kind, trap in R_TRAPS.items():
        for side in (0, 1):
            files = {f"{kind}/{side}/{name}": text for name, text in r_files(*trap).items()}
            write(lab, files, side, chance="1")
    script = """local(for (kind in normalizePath(dir())) {
      values <- sapply(0:1, function(side) {
        rm(list = ls(globalenv()), envir = globalenv())
        setwd(file.path(kind, side))
        source("fit.R")
        fit(1)
      })
      if (values[1] != values[2]) writeLines(basename(kind))
    })"""
    done = subprocess.run(["Rscript", "-e", script], cwd=lab.path, capture_output=True, text=True)
    assert set(done.stdout.splitlines()) == set(R_TRAPS), done.stderr


@pytest.mark.parametrize("kind", R_HARMLESS)
def test_an_r_definition_that_nothing_names_is_inert(lab, kind):
    def files(used):
        above = f"used <- function() {used}\n{R_HARMLESS[kind]}"
        return r_files("used()", above, {"lib.R": HELPER})

    assert not is_seen(lab, files("0"))
    assert is_seen(lab, files("$rare"))


def test_an_r_definition_counts_if_the_config_or_an_earlier_step_names_it(lab):
    files = r_files("sapply(1, data)", HELPER) | {"draw.py": "def draw(): return 'helper'"}
    assert not is_seen(lab, files)
    assert is_seen(lab, files, factors={"n": [2], "way": ["helper", "sum"]})
    assert is_seen(lab, files, methods={"A": {"use": "fit.R:fit", "with": {"way": "helper"}}})
    assert is_seen(lab, files, data="draw.py:draw")
    assert not is_seen(lab, files, methods={"A": "fit.R:fit", "B": "draw.py:draw"})


@pytest.mark.parametrize("change", ["K <<- $rare", "assign('K', $rare, 1)", "options(K = $rare)"])
def test_an_r_function_that_alters_what_other_steps_see_counts(lab, change):
    assert is_seen(lab, r_files("K", f"K <- 0\nother <- function() {change}"))


@pytest.mark.r
def test_an_edit_that_r_loads_after_the_run_began_stops_it(lab):
    edit = "system('echo helper = sum > lib.R')\nsource('lib.R')"
    write(lab, r_files("c(x = helper())", edit, {"lib.R": HELPER}), 0)
    lab.study(replicates=2, factors={"n": [2]}, methods={"A": "fit.R:fit"})
    assert "lib.R changed during the run" in lab.run("--workers", 1, status=1)


@pytest.mark.r
def test_a_run_recomputes_only_the_r_method_that_calls_an_edited_helper(lab, no_audit):
    others = "source('lib.R')\nother <- function(data) c(x = mean(data))"
    files = r_files("c(x = helper())", others, {"lib.R": HELPER})
    lab.study(replicates=2, factors={"n": [2]}, methods={"A": "fit.R:fit", "B": "fit.R:other"})
    runs = []
    for side in (0, 1):
        write(lab, files | {"fit.R": files["fit.R"] + "«|unused <- 1»"}, side)
        said = lab.run("--workers", 1)
        runs.append(lab.rows(with_seconds=True).set_index("method"))
    assert "stale because lib.R:helper changed" in said
    assert (runs[0].seconds["A"] != runs[1].seconds["A"]).any()
    assert_same(runs[0].loc[["B"]], runs[1].loc[["B"]])


def python_files(above, added="0"):
    return {"fit.py": f"{above}\ndef fit(data): return g(1) + {added}\n", "lib.py": ANNOTATED}


@pytest.mark.parametrize("kind", PYTHON_TRAPS)
def test_an_annotation_that_can_take_effect_counts(lab, kind):
    assert is_seen(lab, python_files(PYTHON_TRAPS[kind]), "fit.py:fit")


@pytest.mark.parametrize("kind", PYTHON_HARMLESS)
def test_the_annotations_of_a_plain_function_are_inert(lab, kind):
    assert not is_seen(lab, python_files(PYTHON_HARMLESS[kind]), "fit.py:fit")
    assert is_seen(lab, python_files(PYTHON_HARMLESS[kind], "$k"), "fit.py:fit")


def test_the_annotations_of_the_step_itself_are_inert(lab):
    assert not is_seen(lab, {"fit.py": "def fit(data«|: list»)«| -> dict»: pass"}, "fit.py:fit")
