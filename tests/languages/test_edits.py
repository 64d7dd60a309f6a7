"""An edit recomputes the methods that it can affect, and no others."""

import random
import re
import string

import pytest

from simstudy.config.load import read_config
from simstudy.graph.code import find_code
from simstudy.report.kinds import KINDS
from tests.support.lab import assert_same

# Each $name is a number that can be edited. Its first letter is the method that it counts for, z
# for all of them, or n for none. What runs on import counts for the whole file.
FILES = {
    "study.py": '''
"""A study."""
import functools
import numpy as np
import tools
from tools import TABLE, register

np.set_printoptions(precision=$z_setting)
SIZE, K = $z_size + 3, 1
A_SHIFT = $a_constant
WEIGHTS = np.array([np.pi, $b_array])
TABLE["item"] = $z_item
B_DATA = np.loadtxt("second.txt")


def sample(rng, n):
    return rng.normal($z_body, 1, n + SIZE) + np.get_printoptions()["precision"]

def load(name):
    return np.loadtxt(name)

@functools.cache
def shared():
    return np.loadtxt("both.txt")

def a_helper(x, power=$a_default):
    return x * power + A_SHIFT

def a(data):
    WEIGHTS = 1  # its own, and not the global
    return {"x": a_helper(data.mean()) + load("first.txt") + tools.plus($a_body) * WEIGHTS}

class Fit:
    def value(self):
        return WEIGHTS.sum() + $b_class

def b(data):
    return {"x": Fit().value() + B_DATA + shared() + data[0]}

@register
def extra():
    return $z_registered

def c(data):
    from lazy import late
    return {"x": TABLE["item"] + TABLE["extra"]() + late() + load("third.txt") + shared()}

if __name__ == "__main__":
    print($n_main)
''',
    "tools.py": """
TABLE = {}
def register(function):
    TABLE[function.__name__] = function
    return function
def plus(x):
    return x + $a_module
def unused():
    return $n_unused
""",
    "lazy.py": "def late():\n    return $c_lazy\n",
    "first.txt": "$a_file",
    "second.txt": "$b_file",
    "third.txt": "$c_file",
    "both.txt": "$c_shared_file",
}
NUMBERS = re.findall(r"\$(\w+)", "".join(FILES.values()))
AFFECTED = {"a": "a", "b": "b", "c": "c", "z": "abc", "n": ""}
HARMLESS = [
    lambda text: text + "\n# a comment\n",
    lambda text: text.replace('"""A study."""', '"""Another."""'),
    lambda text: text.replace("def a(data):\n", 'def a(\n    data,\n):\n    "Doc."\n\n'),
    lambda text: text + "\nimport json\ndef new(data):\n    return json.dumps(A_SHIFT)\n",
    lambda text: text.replace("import functools\n", "").replace(
        "import tools\n", "import tools\nimport functools\n"
    ),
]


def write(lab, numbers, restyle=str):
    for name, text in FILES.items():
        text = string.Template(text).substitute(numbers)
        lab.write(name, restyle(text) if name == "study.py" else text)


@pytest.fixture
def numbers(lab, no_audit):
    lab.config(replicates=2, factors={"n": [2]}, methods={one: f"study.py:{one}" for one in "abc"})
    write(lab, dict.fromkeys(NUMBERS, 1))
    lab.run("--workers", 1)
    return dict.fromkeys(NUMBERS, 1)


def recomputed(lab):
    def seconds():
        return lab.rows(with_seconds=True).groupby("method").seconds.sum()

    before = seconds()
    lab.run("--workers", 1)
    return "".join(before.index[before != seconds()])


def test_each_edit_recomputes_its_own_methods_alone(lab, numbers):
    for name in NUMBERS:
        numbers[name] = 2
        write(lab, numbers)
        if name.endswith("file"):  # it also counts for the methods that ran beside its reader
            assert name[0] in recomputed(lab)
        else:
            assert (name, recomputed(lab)) == (name, AFFECTED[name[0]])
    for restyle in HARMLESS:
        write(lab, numbers, restyle)
        assert recomputed(lab) == ""


def test_after_random_edits_a_resumed_run_equals_a_fresh_one(lab, numbers):
    edits = random.Random(0)
    for _ in range(10):
        numbers |= {
            name: edits.randint(1, 3) for name in edits.sample(NUMBERS, edits.randint(1, 3))
        }
        write(lab, numbers, edits.choice(HARMLESS))
        flags = "--replicates", edits.randint(1, 4), "--workers", edits.randint(1, 2)
        lab.run(*flags)
        assert_same(lab.rows(), lab.computed(*flags))


@pytest.mark.parametrize(
    "text",
    [
        "K = $k\nf = lambda: globals()['K']",
        "K = $k\nf = lambda: eval('K')",
        "import sys\nK = $k\nf = lambda: getattr(sys.modules[__name__], 'K')",
        "K = 0\ndef put():\n    global K\n    K = $k\nput()\nf = lambda: K",
        "K = []\ndef put():\n    K.append($k)\n_ = put()\nf = lambda: K",
        "K = [0]\nalias = K\nalias[0] = $k\nf = lambda: K",
        "K = 1\nK += $k\nf = lambda: K",
        "for K in range($k): pass\nf = lambda: K",
        "try:\n    import nothing\nexcept ImportError:\n    K = $k\nf = lambda: K",
        "import numpy as np\nA = np.random.random($k)\nB = np.random.random()\nf = lambda: B",
        "import numpy as np\ng = np.random.default_rng(0)\nA = g.random($k)\nB = g.random()\nf = lambda: B",
        "import math\nmath.tau = $k\nf = lambda: math.tau",
        "from functools import singledispatch\n@singledispatch\ndef f(): pass\n@f.register(int)\ndef _(x): return $k",
        "class Base: pass\nclass One(Base):\n    K = $k\nf = lambda: Base.__subclasses__()",
        "def f(): return f.K\nf.K = $k",
        "import helper\nf = lambda: getattr(helper, 'K')",
        "from helper import *\nf = lambda: K",
        "import helper as h\nf = lambda: h.K",
        "from package import inner\nf = lambda: inner.K",
        "import package.inner\nf = lambda: package.inner.K",
        "from package import K\nf = lambda: K",
        "K = $k\ndef f():\n    return [K for K in (1,)], K",
        "K = $k\ndef f(K=K):\n    return K",
    ],
)
def test_indirect_ways_to_a_value_are_followed(lab, text):
    def parts(k):
        lab.write("study.py", text.replace("$k", str(k)))
        lab.write("helper.py", f"K = {k}")
        lab.write("package/__init__.py", "from .inner import K")
        lab.write("package/inner.py", f"K = {k}")
        steps = find_code(read_config(lab.path / "study.yaml", KINDS, {})).steps
        return next(iter(steps.values())).sources.parts

    lab.config(data="study.py:f", methods={"A": "study.py:f"})
    assert parts(1) == parts(1) != parts(2)
