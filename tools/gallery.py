"""Draw the pictures of docs/reference/figures.md from the entries on that page: python -m tools.gallery"""

import re
import tempfile
from pathlib import Path

from ruamel.yaml import YAML

import simstudy
from tests.support.lab import CONFIGS, ROOT


def figures(folder, **options):
    """Each type's name and its figure."""
    page, results = (ROOT / "docs/reference/figures.md").read_text("utf-8"), {}
    for example, text in re.findall(r"```yaml\n# (\S+)\n(.*?)```", page, re.DOTALL):
        if example not in results:
            (config,) = CONFIGS.rglob(f"{example}.yaml")
            results[example] = simstudy.run(config, out=folder / example, report=False, **options)
        (entry,) = YAML(typ="safe").load(text)
        yield entry["plot"]["type"], results[example].plot(**entry)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for name, figure in figures(Path(scratch)):
            figure.savefig(ROOT / "docs/reference/figures" / f"{name}.png", dpi=120)
