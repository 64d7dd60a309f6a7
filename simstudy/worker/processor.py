"""Name the processor, since another kind may round differently."""

import os
import platform
import re
from functools import cache
from pathlib import Path

import numpy as np

# Each makes a library compute as it would on another processor.
_SETTINGS = (
    "OPENBLAS_CORETYPE",
    "MKL_CBWR",
    "NUMBA_CPU_NAME",
    "NUMBA_CPU_FEATURES",
    "GLIBC_TUNABLES",
)


@cache
def processor() -> str:
    """Name the processor by its model, NumPy's widest vector instructions and any `_SETTINGS`."""
    try:
        found = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    except OSError:
        found = None
    extensions = np.show_config(mode="dicts").get("SIMD Extensions", {}).get("found") or [
        "baseline"
    ]
    model = found[1] if found else platform.processor() or platform.machine()
    settings = [f"{name}={os.environ[name]}" for name in _SETTINGS if os.environ.get(name)]
    return f"{model} ({', '.join([extensions[-1], *settings])})"
