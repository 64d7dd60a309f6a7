"""Find the examples that `simstudy new` copies, and name them in its help and in the shell."""

import re
from pathlib import Path

import click
from click.shell_completion import CompletionItem

from simstudy.cli.options import Command

MAIN_CONFIG = "study.yaml"  # of an example that is a folder
_PACKAGE = Path(__file__).parents[1]


def teaching_examples() -> dict[str, Path]:
    """The config, or the folder, of each example that shows a feature."""
    folder = _configs() / "examples"
    folders = [config.parent for config in folder.glob(f"*/{MAIN_CONFIG}")]
    return _by_name([*folder.glob("*.yaml"), *folders])


def published_examples() -> dict[str, Path]:
    """The config of each study of the two papers."""
    return _by_name(list(_configs().glob("*.yaml")))


def examples() -> dict[str, Path]:
    return teaching_examples() | published_examples()


def _configs() -> Path:
    """A wheel carries a copy of the checkout's configs/."""
    return next(filter(Path.is_dir, (_PACKAGE / "configs", _PACKAGE.parent / "configs")))


def _by_name(paths: list[Path]) -> dict[str, Path]:
    return dict(sorted((path.stem, path) for path in paths))


def _title(example: Path) -> str:
    """Read an example's title with no YAML parser, whose import would delay each completion."""
    config = example / MAIN_CONFIG if example.is_dir() else example
    found = re.search(r"^title: (.+)", config.read_text("utf-8"), re.MULTILINE)
    return found[1].strip('"') if found else ""


def completions(_: click.Context, __: click.Parameter, typed: str) -> list[CompletionItem]:
    """List the examples whose names start with what has been typed."""
    return [
        CompletionItem(name, help=_title(path))
        for name, path in examples().items()
        if name.startswith(typed)
    ]


class CommandWithExamples(Command):
    """Its help ends with the examples, which are read only when that help is shown."""

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        groups = {"Examples": teaching_examples(), "The papers' studies": published_examples()}
        for heading, group in groups.items():
            with formatter.section(heading):
                formatter.write_dl([(name, _title(path)) for name, path in group.items()])
