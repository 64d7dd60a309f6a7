"""`simstudy new`: copy an example under the user's own name."""

import json
import os
import re
from pathlib import Path

from simstudy.cli.console import notify, quoted
from simstudy.core.errors import InputError, suggest
from simstudy.languages.libraries import PACKAGE

_LOCAL_FILE = re.compile(r'(?<=: )"(\w+(\.py|\.R))(?=:)')
_MAIN_CONFIG = "study.yaml"
_SOURCE_SUFFIXES = {".R", ".csv", ".py", ".tex", ".yaml"}


def copy_example(name: Path, example: str) -> int:
    """Copy an example to files, or to a folder, called `name`, overwriting nothing."""
    examples = _examples()
    if not (source := examples.get(Path(example).stem)):
        raise InputError(f'--from: there is no example "{example}".{suggest(example, examples)}')
    if source.is_dir():
        files = _folder_files(source, name)
        advice = (
            f"Wrote {len(files)} files to {name}. Next, in that folder: simstudy run {_MAIN_CONFIG}"
        )
    else:
        files = _renamed_files(source, name)
        config = quoted(str(next(iter(files))))
        advice = f"Wrote {' and '.join(map(str, files))}. Next: simstudy run {config}"
    if taken := [path for path in files if os.path.lexists(path)]:
        raise InputError(f"{taken[0]} already exists. Choose another name")
    try:
        for path, content in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(content, "utf-8")
    except OSError as error:
        raise InputError(f"cannot write {error.filename or name}: {error.strerror}") from None
    notify(advice)
    return 0


def _examples() -> dict[str, Path]:
    """The config or the folder of each teaching example, and then of each paper's study."""
    # A wheel carries a copy of the checkout's configs/.
    papers = next(filter(Path.is_dir, (PACKAGE / "configs", PACKAGE.parent / "configs")))
    teaching = papers / "examples"
    folders = [config.parent for config in teaching.glob(f"*/{_MAIN_CONFIG}")]
    paths = sorted([*teaching.glob("*.yaml"), *folders]) + sorted(papers.glob("*.yaml"))
    return {path.stem: path for path in paths}


def _folder_files(source: Path, name: Path) -> dict[Path, str]:
    """The sources of an example that is a folder, without anything that was built there."""
    sources = [path for path in sorted(source.iterdir()) if path.suffix in _SOURCE_SUFFIXES]
    return {name / path.name: path.read_text("utf-8") for path in sources}


def _renamed_files(source: Path, name: Path) -> dict[Path, str]:
    """An example's config, and then its code, each called `name`."""
    stem = re.sub(r"\.(ya?ml|py)$", "", name.name)
    if not stem.strip(". "):
        raise InputError(f'"{name}" cannot name a study. Try: simstudy new mine')
    config, text = name.with_name(f"{stem}.yaml"), source.read_text("utf-8")
    files = {
        config: _LOCAL_FILE.sub(
            lambda one: json.dumps(stem + one[2], ensure_ascii=False)[:-1], text
        )
    }
    for file, suffix in _LOCAL_FILE.findall(text):
        files[name.with_name(stem + suffix)] = (source.parent / file).read_text("utf-8")
    return files
