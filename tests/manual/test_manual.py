"""Run the manual's examples, and compare what they print with what the page shows."""

import re
import shlex
import shutil
import subprocess
import sys

import pytest

from tests.support.lab import ROOT

PAGES = [
    pytest.param(page, id=page.stem, marks=[pytest.mark.r] if page.stem == "r" else [])
    for page in sorted(ROOT.glob("docs/**/*.md"))
    if "```console" in page.read_text("utf-8")
]


@pytest.mark.parametrize("page", PAGES)
def test_each_command_prints_what_the_page_shows(lab, page):
    """A block whose first line is a comment with a file's name is that file, or an edit to it."""
    for kind, text in re.findall(r"```(\w+)\n(.*?)```", page.read_text("utf-8"), re.DOTALL):
        named = re.match(r"[#%] (\S+\.\w+)\n", text)
        if kind == "console":
            for session in re.split(r"(?m)^\$ ", text)[1:]:
                command, *shown = session.splitlines()
                printed = squeezed(output_of(lab, command))
                missing = [line for line in shown if not is_shown_in(line, printed)]
                assert missing == [], command
        elif kind == "diff":
            edit(lab.path / named[1], text.splitlines(keepends=True)[1:])
        elif named:
            lab.write(named[1], text.removeprefix(named[0]) if kind == "csv" else text)


def output_of(lab, command):
    program, *arguments = shlex.split(command, comments=True)
    if program == "simstudy":
        status = re.search(r"# exits with (\d)", command)
        done = lab.cli(*arguments, status=int(status[1]) if status else 0)
    else:
        path = sys.executable if program == "python" else shutil.which(program)
        if path is None:
            pytest.skip(f"needs {program}")
        done = subprocess.run(
            [path, *arguments], cwd=lab.path, capture_output=True, text=True, input=""
        )
        assert done.returncode == 0, done.stdout + done.stderr
    return f"{done.stderr} {done.stdout}"


def is_shown_in(line, printed):
    """Three dots stand for whatever the page leaves out."""
    parts = [re.escape(squeezed(part)) for part in line.split("...")]
    return re.search(".*".join(parts), printed) is not None


def squeezed(text):
    return " ".join(text.replace("\\", "/").split())


def edit(path, diff_lines):
    before = "".join(line[1:] or "\n" for line in diff_lines if not line.startswith("+"))
    after = "".join(line[1:] or "\n" for line in diff_lines if not line.startswith("-"))
    text = path.read_text("utf-8").rstrip("\n") + "\n"
    assert text.count(before) == 1, before
    path.write_text(text.replace(before, after), "utf-8")
