"""Kinds of edit that change a study's rows.

In any text, `$k` is a number that the edit changes, `$a` and `$b` are two that it leaves, and
`«old|new»` is text that it replaces. A file whose name comes out empty does not exist. A file's
suffix decides its format, and the text `-> target` makes it a link.
"""

from typing import NamedTuple


class Edit(NamedTuple):
    value: str  # the expression that `method` adds to the mean of its data
    code: str = ""  # stands above `method`, with `np` and `Path` imported
    files: dict | None = None  # relative to the study's folder
    config: dict | None = None  # replaces keys of the study
    step: str = "method"  # the expression that a script passes as its method
    finder: bool = False  # an import hook finds the package, which is not on sys.path


def in_r(code, files=None):
    return Edit("0", files={"fit.R": code} | (files or {}), config={"methods": {"A": "fit.R:fit"}})


def in_package(value, code, files, **options):
    files = {f"../src/mylib/{name}": text for name, text in ({"__init__.py": ""} | files).items()}
    return Edit(value, code, files, **options)


STUDY_FILES = {
    # Indirect ways to a value
    "constant looked up in globals": Edit("globals()['PRIOR_' + 'MEAN']", "PRIOR_MEAN = $k"),
    "constant in an evaluated formula": Edit("eval(FORMULA)", "slope = $k\nFORMULA = '2 * slope'"),
    "helper named only in a formula": Edit(
        "patsy.dmatrix('0 + clip(data)').sum()",
        "import patsy\ndef clip(x): return x * $k",
    ),
    "instance that registers itself": Edit(
        "Loss.known['huber'].k",
        """
        class Loss:
            known = {}
            def __init__(self, name, k): self.k, Loss.known[name] = k, self
        huber = Loss('huber', $k)
        """,
    ),
    "data file frozen into numba's cache": Edit(
        "shifted(0.0)",
        """
        import numba
        WEIGHTS = np.loadtxt('weights.txt')
        @numba.njit(cache=True)
        def shifted(x): return x + WEIGHTS[1]
        """,
        {"weights.txt": "1 $k"},
    ),
    "helper in R's start-up file": in_r(
        "fit <- function(data) c(x = shift(mean(data)))",
        {".Rprofile": "shift <- function(x) x + $k\n"},
    ),
    "function chosen by a name in the config": Edit(
        "0",
        """
        import sys
        def loss_huber(): return $k
        def fit(data, loss): return {"x": getattr(sys.modules[__name__], f"loss_{loss}")()}
        """,
        config={"methods": {"A": {"use": "study.py:fit", "with": {"loss": "huber"}}}},
    ),
    "subclass found through its base": Edit(
        "sum(kind.weight for kind in Kernel.__subclasses__())",
        """
        class Kernel: pass
        class Box(Kernel): weight = $a
        class Tent(Kernel): weight = $k
        """,
    ),
    "overload of a generic function": Edit(
        "spread(data)",
        """
        from functools import singledispatch
        @singledispatch
        def spread(x): return 0
        @spread.register
        def _(x: np.ndarray): return $k
        @spread.register
        def _(x: list): return 1
        """,
    ),
    "global that the data function sets": Edit(
        "TRUTH",
        """
        def sample(rng, n):
            global TRUTH
            TRUTH = $k
            return rng.normal(size=n)
        """,
    ),
    "method of the object that is the data": Edit(
        "0",
        """
        class Trial:
            def __init__(self, y): self.y = y
            def mean(self): return self.y.mean() * $k
        def sample(rng, n): return Trial(rng.normal(size=n))
        """,
    ),
    "closure that the set-up returns": Edit(
        "0",
        """
        def prepare(): return {"link": lambda x: x * $k}
        def fit(data, setup): return {"x": setup["link"](data.mean())}
        """,
        config={"setup": "study.py:prepare", "methods": {"A": "study.py:fit"}},
    ),
    "table kept in a docstring": Edit(
        "float(critical.__doc__.split()[-1])", "def critical():\n    'At five percent: $k'"
    ),
    "new function that shadows a builtin": Edit("max(data)", "«|def max(x): return $a»"),
    # What happens on import
    "registry filled by a decorator": Edit(
        "RULES['wide']()",
        """
        RULES = {}
        def rule(f): RULES[f.__name__] = f
        @rule
        def wide(): return $k
        """,
    ),
    "array changed through a view": Edit("COV.sum()", "COV = np.eye(2)\nrow = COV[0]\nrow[1] = $k"),
    "unused result of a call that configures": Edit(
        "OPTIONS['tol']",
        """
        OPTIONS = {"tol": 0}
        def configure(**options): OPTIONS.update(options)
        previous = configure(tol=$k)
        """,
    ),
    "two draws from one generator swapped": Edit(
        "BETA",
        """
        source = np.random.default_rng(int($a))
        «BETA|GAMMA» = source.normal()
        «GAMMA|BETA» = source.normal()
        """,
    ),
    "precision set in the standard library": Edit(
        "float(decimal.Decimal(1) / 7)", "import decimal\ndecimal.getcontext().prec = «2|5»"
    ),
    "new import that patches a sibling": Edit(
        "tuning.ALPHA",
        "import tuning\n«|import overrides»",
        {"tuning.py": "ALPHA = $a", "overrides.py": "import tuning\ntuning.ALPHA = $b"},
    ),
    "star import that starts to shadow": Edit(
        "ALPHA",
        "ALPHA = $a\nfrom tuning import *",
        {"tuning.py": "__all__ = [«|'ALPHA'»]\nALPHA = $b"},
    ),
    "data file's import that patches NumPy": Edit(
        "np.ridge",
        files={"draw.py": "import numpy as np\nnp.ridge = $k\ndef draw(n): return np.ones(n)"},
        config={"data": "draw.py:draw"},
    ),
    # Ways to load code
    "module imported by a computed name": Edit(
        "import_module(f'model_{len(data)}').SLOPE",
        "from importlib import import_module",
        {"model_3.py": "SLOPE = $k"},
    ),
    "module loaded from a path": Edit(
        "load('../common/priors.py').SCALE",
        """
        from importlib.util import module_from_spec, spec_from_file_location
        def load(path):
            spec = spec_from_file_location("priors", path)
            module = module_from_spec(spec)
            spec.loader.exec_module(module)
            return module
        """,
        {"../common/priors.py": "SCALE = $k"},
    ),
    "settings run with runpy": Edit(
        "run_path('settings.py')['TOL']", "from runpy import run_path", {"settings.py": "TOL = $k"}
    ),
    "optional module that appears": Edit(
        "TOL",
        """
        try: from local_settings import TOL
        except ImportError: TOL = $a
        """,
        {"«|local_settings.py»": "TOL = $b"},
    ),
    "package that takes over from a module": Edit(
        "tools.TOL", "import tools", {"tools.py": "TOL = $a", "«|tools/__init__.py»": "TOL = $b"}
    ),
    "module in a zip archive": Edit(
        "legacy.TOL",
        "import sys\nsys.path.insert(0, str(Path('legacy.zip').resolve()))\nimport legacy",
        {"legacy.zip": "TOL = $k"},
    ),
    # Data files
    "file replaced with its size and date kept": Edit(
        "float(Path('kept.txt').read_text())", files={"kept.txt": "$k"}
    ),
    "file read once behind a cache": Edit(
        "0",
        """
        from functools import cache
        @cache
        def pilot(): return float(np.loadtxt("pilot.txt"))
        def first(data): return {"x": pilot()}
        def second(data): return {"x": -pilot()}
        """,
        {"pilot.txt": "$k"},
        {"methods": {"A": "study.py:first", "B": "study.py:second"}},
    ),
    "file read in a thread": Edit(
        "float(ThreadPoolExecutor(1).submit(Path('pilot.txt').read_text).result())",
        "from concurrent.futures import ThreadPoolExecutor",
        {"pilot.txt": "$k"},
    ),
    "file that is only tested for": Edit("Path('robust').exists()", files={"«|robust»": ""}),
    "file that is only measured": Edit(
        "Path('ids.txt').stat().st_size", files={"ids.txt": "$a«| $b»"}
    ),
    "file added deep under a glob": Edit(
        "sum(float(site.read_text()) for site in sorted(Path('sites').rglob('*.txt')))",
        files={"sites/north/1.txt": "$a", "«|sites/north/2.txt»": "$b"},
    ),
    "file renamed in a listing made on import": Edit(
        "DOSE", "import os\nDOSE = float(os.listdir('doses')[0][:-4])", {"doses/$k.txt": ""}
    ),
    "link pointed at another file": Edit(
        "float(Path('latest').read_text())",
        files={"v1.txt": "$a", "v2.txt": "$b", "latest": "-> «v1|v2».txt"},
    ),
    "array mapped into memory": Edit(
        "np.load('design.npy', mmap_mode='r')[0]", files={"design.npy": "$k"}
    ),
    "SQLite database": Edit(
        "sqlite3.connect('pilot.db').execute('select x from pilot').fetchone()[0]",
        "import sqlite3",
        {"pilot.db": "$k"},
    ),
    "Parquet file with a computed name": Edit(
        "ParquetFile(f'pilot_{len(data)}.parquet').read()['x'][0].as_py()",
        "from pyarrow.parquet import ParquetFile",
        {"pilot_3.parquet": "$k"},
    ),
    "declared input that a subprocess reads": Edit(
        "float(check_output([sys.executable, '-S', 'tools/fit.py']))",
        "import sys\nfrom subprocess import check_output",
        {"tools/fit.py": "print($k)"},
        {"inputs": ["tools"]},
    ),
    # R
    "R file sourced by a sourced file": in_r(
        "source('R/all.R', chdir = TRUE)\nfit <- function(data) c(x = tol)",
        {"R/all.R": "source('tol.R')", "R/tol.R": "tol <- $k"},
    ),
    "R file loaded into an environment in a call": in_r(
        "fit <- function(data) { e <- new.env(); sys.source('tol.R', e); c(x = e$tol) }",
        {"tol.R": "tol <- $k"},
    ),
    "R file added to a sourced folder": in_r(
        "for (f in list.files('R', full.names = TRUE)) source(f)\nfit <- function(data) c(x = tol)",
        {"R/a.R": "tol <- $a", "«|R/b.R»": "tol <- $b"},
    ),
    "R file parsed and evaluated": in_r(
        "eval(parse('tol.R'))\nfit <- function(data) c(x = tol)", {"tol.R": "tol <- $k"}
    ),
    "object that R reads back": in_r(
        "fit <- function(data) c(x = readRDS(paste0('pilot', length(data), '.rds')))",
        {"pilot3.rds": "$k"},
    ),
    "file that R only tests for": in_r(
        "fit <- function(data) c(x = if (file.exists('robust')) $a else $b)", {"«robust|»": ""}
    ),
}

PACKAGE = {
    "step named in the package": in_package(
        "0",
        "",
        {"fit.py": "from .tol import TOL\ndef fit(data): return {'x': TOL}", "tol.py": "TOL = $k"},
        config={"methods": {"A": "mylib.fit:fit"}},
    ),
    "export switched to another module": in_package(
        "mylib.tol()",
        "import mylib",
        {
            "__init__.py": "from .«old|new» import tol",
            "old.py": "def tol(): return $a",
            "new.py": "def tol(): return $b",
        },
    ),
    "submodule loaded on first use": in_package(
        "mylib.robust.TOL",
        "import mylib",
        {
            "__init__.py": """
                from importlib import import_module
                def __getattr__(name):
                    if name != "robust": raise AttributeError(name)
                    return import_module(f".{name}", __name__)
                """,
            "robust.py": "TOL = $k",
        },
    ),
    "parent package that sets a child's default": in_package(
        "tol()",
        "from mylib.core import tol",
        {
            "__init__.py": "from . import core\ncore.tol.__defaults__ = ($k,)",
            "core.py": "def tol(value=0): return value",
        },
    ),
    "plug-in added to the package": in_package(
        "sum(mylib.WEIGHTS)",
        "import mylib",
        {
            "__init__.py": """
                import importlib, pkgutil
                WEIGHTS = []
                for found in pkgutil.iter_modules(__path__):
                    importlib.import_module(f"mylib.{found.name}")
                """,
            "box.py": "import mylib\nmylib.WEIGHTS.append($a)",
            "«tent.txt|tent.py»": "import mylib\nmylib.WEIGHTS.append($b)",
        },
    ),
    "base class of a study's class": in_package(
        "Mine().tol",
        "from mylib.base import Model\nclass Mine(Model): pass",
        {"base.py": "class Model:\n    @property\n    def tol(self): return $k"},
    ),
    "table shipped in the package": in_package(
        "float(files('mylib').joinpath('critical.txt').read_text())",
        "from importlib.resources import files",
        {"critical.txt": "$k"},
    ),
    "namespace package": Edit(
        "TOL", "from group.methods import TOL", {"../src/group/methods.py": "TOL = $k"}
    ),
    "class that only a pickle names": Edit(
        "pickle.loads(Path('model.pkl').read_bytes()).predict()",
        "import pickle",
        {
            "model.pkl": "cmodels\nModel\n(tR.",
            "../src/models.py": "class Model:\n    def predict(self): return $k",
        },
    ),
    "hooked package's constant": in_package(
        "mylib.TOL", "import mylib", {"__init__.py": "TOL = $k"}, finder=True
    ),
    "hooked package's step": in_package(
        "0",
        "",
        {
            "fit.py": "def fit(data):\n    from .tol import TOL\n    return {'x': TOL}",
            "tol.py": "TOL = $k",
        },
        config={"methods": {"A": "mylib.fit:fit"}},
        finder=True,
    ),
    "hooked package first imported in a call": in_package(
        "__import__('my' + 'lib.core').core.TOL", "", {"core.py": "TOL = $k"}, finder=True
    ),
    "hooked package's decorator": in_package(
        "estimate()",
        "from mylib import shrunk\n@shrunk\ndef estimate(): return 1",
        {
            "__init__.py": """
                from functools import wraps
                def shrunk(f): return wraps(f)(lambda: f() * $k)
                """
        },
        finder=True,
    ),
    "hooked package's table read on import": in_package(
        "TABLE",
        "from mylib import TABLE",
        {
            "__init__.py": "TABLE = float(open(__path__[0] + '/tables/t.txt').read())",
            "tables/t.txt": "$k",
        },
        finder=True,
    ),
    "hooked package's optional module removed": in_package(
        "TOL",
        "from mylib import TOL",
        {
            "__init__.py": "try: from .fast import TOL\nexcept ImportError: TOL = $a",
            "«fast.py|fast.bak»": "TOL = $b",
        },
        finder=True,
    ),
}

SCRIPTS = {
    "operator in the function": Edit("$a «+|-» $b"),
    "global in a nested comprehension": Edit(
        "sum([sum(W * x for x in data) for _ in 'ab'])", "W = $k"
    ),
    "helpers that call each other": Edit(
        "even(3)",
        """
        def even(n): return odd(n - 1) if n else 0
        def odd(n): return even(n - 1) if n else $k
        """,
    ),
    "keyword-only default": Edit("tol()", "def tol(*, value=$k): return value"),
    "variable in a closure": Edit(
        "0", "def make(c): return lambda data: {'x': c * data.mean()}", step="make($k)"
    ),
    "array bound by partial": Edit(
        "0",
        "from functools import partial\ndef fit(data, w): return {'x': data @ w}",
        step="partial(fit, w=np.array([1, $k, 1]))",
    ),
    "other lambda from the same line": Edit(
        "0", "fits = [lambda data: {'x': $a}, lambda data: {'x': $b}]", step="fits[«0|1»]"
    ),
    "state behind a bound method": Edit(
        "0",
        """
        class Ridge:
            __slots__ = ["lam"]
            def fit(self, data): return {"x": data.mean() / self.lam}
        model = Ridge()
        model.lam = $k
        """,
        step="model.fit",
    ),
    "order of base classes": Edit(
        "Model().tol()",
        """
        class Exact:
            def tol(self): return $a
        class Rough:
            def tol(self): return $b
        class Model(«Exact, Rough|Rough, Exact»): pass
        """,
    ),
    "wrapper that takes its function's name": Edit(
        "0",
        """
        from functools import wraps
        def scaled(f):
            @wraps(f)
            def wrapper(data): return {"x": f(data)["x"] * $k}
            return wrapper
        """,
        step="scaled(method)",
    ),
    "attribute set on a function": Edit("tol.value", "def tol(): pass\ntol.value = $k"),
    "value of an enum member": Edit(
        "Level.LOW.value", "from enum import Enum\nclass Level(Enum): LOW = $k"
    ),
    "one element of a large array": Edit("POOL.sum()", "POOL = np.zeros(20_000)\nPOOL[9_876] = $k"),
    "order of a dictionary": Edit(
        "next(iter(ARMS.values()))", "ARMS = dict(«low=$a, high=$b|high=$b, low=$a»)"
    ),
    "sign of a zero": Edit("np.copysign($a, NULL)", "NULL = «0.0|-0.0»"),
    "copy that becomes an alias": Edit("TEST is TRAIN", "TRAIN = [$a]\nTEST = TRAIN«.copy()|»"),
    "library function under the same alias": Edit(
        "centre(data)", "from numpy import «mean|median» as centre"
    ),
    "function inside a NumPy wrapper": Edit(
        "psi(data).sum()", "psi = np.vectorize(lambda x: x * $k)"
    ),
    "module beside the script": Edit(
        "tuning.tol()", "import tuning", {"tuning.py": "TOL = $k\ndef tol(): return TOL"}
    ),
    "module imported inside the function": Edit(
        "tol()",
        "def tol():\n    from tuning import TOL\n    return TOL",
        {"tuning.py": "TOL = $k"},
    ),
    "what an imported step imports": Edit(
        "0",
        "from fits import fit",
        {
            "fits.py": "import tuning\ndef fit(data): return {'x': tuning.TOL}",
            "tuning.py": "TOL = $k",
        },
        step="fit",
    ),
    "instance of the package's class": in_package(
        "model.tol()",
        "from mylib import Model\nmodel = Model()",
        {"__init__.py": "class Model:\n    def tol(self): return $k"},
        finder=True,
    ),
    "file that the function reads": Edit(
        "float(PILOT.read_text())", "PILOT = Path('pilot.txt')", {"pilot.txt": "$k"}
    ),
}
