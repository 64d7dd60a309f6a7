"""Name the processor, since another kind may round differently."""

import ctypes
import os
import platform
import re
import sys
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
        model = _model()
    except OSError:
        model = ""
    extensions = np.show_config(mode="dicts").get("SIMD Extensions", {}).get("found")
    widest = extensions[-1] if extensions else "baseline"
    model = model or platform.processor() or platform.machine()
    settings = [f"{name}={os.environ[name]}" for name in _SETTINGS if os.environ.get(name)]
    return f"{model} ({', '.join([widest, *settings])})"


def _model() -> str:
    """Ask the system for the maker's name of the chip. `platform` calls every Apple chip "arm"."""
    if sys.platform == "darwin":
        name = ctypes.create_string_buffer(256)
        size = ctypes.byref(ctypes.c_size_t(len(name)))
        system = ctypes.CDLL(None)
        system.sysctlbyname(b"machdep.cpu.brand_string", name, size, None, ctypes.c_size_t(0))
        return name.value.decode()
    if sys.platform == "win32":
        import winreg

        place = r"HARDWARE\DESCRIPTION\System\CentralProcessor\0"
        with winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, place) as key:
            return winreg.QueryValueEx(key, "ProcessorNameString")[0].strip()
    found = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return found[1] if found else ""
