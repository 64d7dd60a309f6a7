"""python -m tools.windows [PYTEST ARGUMENTS]: run the tests on Windows' Python, under Wine.

It needs micromamba, and Debian's wine, wine64 and binutils-mingw-w64-x86-64. All that it installs
goes in .windows/.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
HOME = ROOT / ".windows"
PYTHON, VENV, PREFIX = HOME / "python", HOME / "venv", HOME / "wine"
UV = ROOT / ".tools" / "bin" / "uv"
VERSION = "3.12"


def run(*command, **options):
    subprocess.run(list(map(str, command)), check=True, cwd=ROOT, **options)


def environment():
    folders = [PYTHON, PYTHON / "Library" / "bin"]
    return {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")} | {
        "WINEPREFIX": str(PREFIX),
        "WINEDEBUG": "-all",
        "PYTHONUTF8": "1",  # for the files that the tests write and read
        "WINEPATH": ";".join(f"Z:{folder}" for folder in folders),
        # No debugger waits after a crash, and Python gets the C library that it came with.
        "WINEDLLOVERRIDES": "winedbg.exe=d;ucrtbase=n,b",
    }


def wine(*command):
    """Python under Wine 8 starts only if its three standard streams are pipes."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    words = ["wine", *map(str, command)]
    with subprocess.Popen(words, env=environment(), cwd=ROOT, **pipes) as process:
        process.stdin.close()
        while output := process.stdout.read1():
            sys.stdout.buffer.write(output)
            sys.stdout.flush()
    return process.returncode


def supply_what_wine_lacks():
    """Wine 8 has neither the WMI calls of Python's `platform`, nor the ProcessPrng of Rust's wheels."""
    (PYTHON / "DLLs" / "_wmi.pyd").unlink(missing_ok=True)
    library = PREFIX / "drive_c" / "windows" / "system32" / "bcryptprimitives.dll"
    with tempfile.TemporaryDirectory() as folder:
        exports, nothing = Path(folder, "exports.def"), Path(folder, "nothing.o")
        exports.write_text("EXPORTS\nProcessPrng = advapi32.SystemFunction036\n")
        run("x86_64-w64-mingw32-as", "-o", nothing, input=b"")
        run("x86_64-w64-mingw32-ld", "--shared", "--entry=0", "-o", library, nothing, exports)


def install_python():
    create = ["micromamba", "create", "--yes", "--quiet", "--platform", "win-64"]
    run(*create, "--channel", "conda-forge", "--prefix", PYTHON, f"python={VERSION}")
    wine("winecfg", "-v", "win10")
    supply_what_wine_lacks()
    if wine(PYTHON / "python.exe", "-m", "venv", VENV):
        shutil.rmtree(HOME)
        sys.exit("Python does not start under Wine")


def install_simstudy():
    """uv fetches the locked wheels. Only Windows' own pip can make simstudy.exe."""
    with tempfile.TemporaryDirectory() as folder:
        locked = Path(folder, "locked.txt")
        export = ["export", "--quiet", "--locked", "--extra", "cluster", "--no-emit-project"]
        run(UV, *export, "--output-file", locked)
        system = ["--python-platform", "windows", "--python-version", VERSION]
        target = ["--target", VENV / "Lib" / "site-packages"]
        run(UV, "pip", "install", "--quiet", *system, *target, "--requirements", locked)
        # Wine 8 lacks CopyFile2, and `shutil` does without it if it is gone.
        (target[1] / "wine.pth").write_text(
            "import _winapi; vars(_winapi).pop('CopyFile2', None)\n"
        )
        run(UV, "build", "--quiet", "--wheel", "--out-dir", folder)
        pip = ["-m", "pip", "install", "--quiet", "--no-index", "--no-deps", "--force-reinstall"]
        if wine(VENV / "Scripts" / "python.exe", *pip, f"Z:{next(Path(folder).glob('*.whl'))}"):
            sys.exit("simstudy could not be installed")


if __name__ == "__main__":
    if not VENV.exists():
        install_python()
    install_simstudy()
    sys.exit(wine(VENV / "Scripts" / "python.exe", "-m", "pytest", *sys.argv[1:]))
