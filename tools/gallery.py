"""Draw the manual's pictures from the examples on its pages: python -m tools.gallery

The picture of a report needs Chromium.
"""

import os
import re
import subprocess
import tempfile
from pathlib import Path

from ruamel.yaml import YAML

import simstudy
from tests.support.lab import CONFIGS, ROOT, SIMSTUDY


def figures(folder, **options):
    """Each type's name and its figure."""
    page, results = (ROOT / "docs/reference/figures.md").read_text("utf-8"), {}
    for example, text in re.findall(r"```yaml\n# (\S+)\n(.*?)```", page, re.DOTALL):
        if example not in results:
            (config,) = CONFIGS.rglob(f"{example}.yaml")
            results[example] = simstudy.run(config, out=folder / example, report=False, **options)
        (entry,) = YAML(typ="safe").load(text)
        yield entry["plot"]["type"], results[example].plot(**entry)


def photograph_report(folder):
    """The top of the first study's report, as a browser shows it."""
    page = (ROOT / "docs/start/first-study.md").read_text("utf-8")
    for name, text in re.findall(r"```(?:python|yaml)\n# (\S+)\n(.*?)```", page, re.DOTALL):
        (folder / name).write_text(text, "utf-8")
    subprocess.run([SIMSTUDY, "run", "mine.yaml"], cwd=folder, check=True)
    flags = [
        "--headless",
        "--disable-background-networking",
        "--disable-component-update",
        "--hide-scrollbars",
        "--window-size=1000,1030",
        f"--user-data-dir={folder / 'browser'}",
        f"--screenshot={ROOT / 'docs/start/report.png'}",
    ]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")  # Chromium's sandbox does not start as root
    subprocess.run(["chromium", *flags, folder / "results/mine/report.html"], check=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        photograph_report(Path(scratch))
        for name, figure in figures(Path(scratch)):
            figure.savefig(ROOT / "docs/reference/figures" / f"{name}.png", dpi=120)
