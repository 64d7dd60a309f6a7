"""Run the manual's examples, and compare what they print with what the page shows."""

import re
import shlex

import pytest

from tests.support.lab import ROOT

PAGES = [
    path for path in sorted(ROOT.glob("docs/**/*.md")) if "```console" in path.read_text("utf-8")
]


def squeezed(text):
    return " ".join(text.replace("\\", "/").split())


@pytest.mark.parametrize(
    "page",
    [pytest.param(one, id=one.stem, marks=[pytest.mark.r] * (one.stem == "r")) for one in PAGES],
)
def test_each_command_prints_what_the_page_shows(lab, page):
    """A block whose first line is a comment with a file's name is written to that file."""
    for kind, text in re.findall(r"```(\w+)\n(.*?)```", page.read_text("utf-8"), re.DOTALL):
        if named := re.match(r"# (\S+\.\w+)\n", text):
            lab.write(named[1], text)
        for session in text.split("$ simstudy ")[1:] if kind == "console" else ():
            command, *shown = session.splitlines()
            done = lab.cli(*shlex.split(command, comments=True))
            printed = squeezed(f"{done.stderr} {done.stdout}")
            assert [line for line in shown if line != "..." and squeezed(line) not in printed] == []


def test_every_link_between_pages_leads_somewhere():
    broken = []
    for page in [ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("docs/**/*.md")]:
        for path, anchor in re.findall(
            r"\]\((?!http)([^)#]*)#?([^)]*)\)",
            re.sub(r"(?s)```.*?```", "", page.read_text("utf-8")),
        ):
            target = page.parent / path if path else page
            headings = (
                re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
                if anchor and target.exists()
                else []
            )
            anchors = [re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings]
            if not target.exists() or (anchor and anchor not in anchors):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []
