"""`simstudy new` copies an example under the user's own name, with a schema for the editor."""

import json
import os
import re
from pathlib import Path

from simstudy.analysis.kinds import ESTIMATORS
from simstudy.cli.console import notify, quoted
from simstudy.cli.examples import MAIN_CONFIG, examples
from simstudy.config.json_schema import schema_text
from simstudy.core.errors import InputError, suggest

_CODE_FILE = re.compile(r'(?<=: )"(\w+(\.py|\.R))(?=:)')  # "ttest.py in use: "ttest.py:t_test"
_SOURCE_SUFFIXES = {".R", ".csv", ".py", ".tex", ".yaml"}
_SCHEMA_FILE = "simstudy.schema.json"
_SCHEMA_COMMENT = f"# yaml-language-server: $schema={_SCHEMA_FILE}\n"


def copy_example(name: Path, example: str) -> int:
    """Copy an example to files, or to a folder, called `name`, overwriting nothing."""
    sources = examples()
    source = sources.get(Path(example).stem)
    if not source:
        raise InputError(f'--from: there is no example "{example}".{suggest(example, sources)}')
    if source.is_dir():
        files, config = _folder_files(source, name), name / MAIN_CONFIG
        advice = f"Wrote the study to {name}. Next, in that folder: simstudy run {MAIN_CONFIG}"
    else:
        config = _config_called(name)
        files = _renamed_files(source, config)
        advice = f"Wrote {' and '.join(map(str, files))}. Next: simstudy run {quoted(str(config))}"
    if taken := [path for path in files if os.path.lexists(path)]:
        raise InputError(f"{taken[0]} already exists. Choose another name")
    schema = config.with_name(_SCHEMA_FILE)
    if not os.path.lexists(schema):  # the studies in a folder share one
        files[schema] = schema_text(ESTIMATORS)
    try:
        for path, text in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(_SCHEMA_COMMENT + text if path.suffix == ".yaml" else text, "utf-8")
    except OSError as error:
        raise InputError(f"cannot write {error.filename or name}: {error.strerror}") from None
    notify(advice)
    return 0


def _folder_files(source: Path, name: Path) -> dict[Path, str]:
    """Read the sources of an example that is a folder, but nothing that was built there."""
    sources = [path for path in sorted(source.iterdir()) if path.suffix in _SOURCE_SUFFIXES]
    return {name / path.name: path.read_text("utf-8") for path in sources}


def _config_called(name: Path) -> Path:
    stem = re.sub(r"\.(ya?ml|py)$", "", name.name)
    if not stem.strip(". "):
        raise InputError(f'"{name}" cannot name a study. Try: simstudy new mine')
    return name.with_name(f"{stem}.yaml")


def _renamed_files(source: Path, config: Path) -> dict[Path, str]:
    """Read an example's config and its code, and name each file after the new config."""
    text = source.read_text("utf-8")
    opening = json.dumps(config.stem, ensure_ascii=False).removesuffix('"')  # escaped for YAML
    files = {config: _CODE_FILE.sub(lambda found: opening + found[2], text)}
    for file, suffix in _CODE_FILE.findall(text):
        files[config.with_suffix(suffix)] = (source.parent / file).read_text("utf-8")
    return files
