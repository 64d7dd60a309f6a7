"""`simstudy new`: copy an example under the user's own name."""

import json
import os
import re
from pathlib import Path

from simstudy.cli.console import notify, quoted
from simstudy.core.errors import InputError, suggest
from simstudy.languages.libraries import PACKAGE

_LOCAL_FILE = re.compile(r'(?<=: )"(\w+(\.py|\.R))(?=:)')


def copy_example(name: Path, example: str) -> int:
    """Copy an example's config and code to files called `name`, overwriting nothing."""
    # A wheel carries a copy of the checkout's configs/.
    folder = next(filter(Path.is_dir, (PACKAGE / "examples", PACKAGE.parent / "configs")))
    examples = {path.stem: path for path in sorted(folder.glob("*.yaml"))}
    if not (source := examples.get(Path(example).stem)):
        raise InputError(f'--from: there is no example "{example}".{suggest(example, examples)}')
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
        files[name.with_name(stem + suffix)] = (folder / file).read_text("utf-8")
    if taken := [path for path in files if os.path.lexists(path)]:
        raise InputError(f"{taken[0]} already exists. Choose another name")
    try:
        config.parent.mkdir(parents=True, exist_ok=True)
        for path, content in files.items():
            path.write_text(content, "utf-8")
    except OSError as error:
        raise InputError(f"cannot write {error.filename or config}: {error.strerror}") from None
    notify(f"Wrote {' and '.join(map(str, files))}. Next: simstudy run {quoted(str(config))}")
    return 0
