"""Name the processor, since another kind may round differently."""

import platform
import re
from functools import cache
from pathlib import Path

import numpy as np


@cache
def processor() -> str:
    """Its model, and the widest vector instructions that NumPy uses on it."""
    try:
        found = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    except OSError:
        found = None
    extensions = np.show_config(mode="dicts").get("SIMD Extensions", {}).get("found") or [
        "baseline"
    ]
    return f"{found[1] if found else platform.processor() or platform.machine()} ({extensions[-1]})"
