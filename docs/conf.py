"""Sphinx's settings for the manual, which `make docs` builds.

The source is the whole repository, so that the pages' links to the changelog, the configs and the
papers' reports work both in the site and where they lie.
"""

import re

from pygments.lexers import TextLexer

project = html_title = "simstudy"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx_click"]

root_doc = "docs/index"
include_patterns = ["docs/**", "CHANGELOG.md", "results/*/report.md"]
exclude_patterns = [".*", "build", "simstudy", "tests", "tools"]  # not even searched
myst_heading_anchors = 3
highlight_language = "text"
smartquotes = False  # which would turn the two hyphens of a flag into a dash

default_role = "literal"  # so that docstrings mark code as Markdown does
autodoc_member_order = "bysource"
autodoc_typehints = "none"
napoleon_use_ivar = True

html_theme = "furo"
html_copy_source = html_show_copyright = html_use_index = False


def add_sidebar(app, name, source):
    """Each part of the front page becomes a part of the sidebar, with the pages that it links."""
    if name != root_doc:
        return
    for part in source[0].split("\n## ")[1:]:
        caption = part.partition("\n")[0]
        pages = dict.fromkeys(re.findall(r"\]\(([\w./-]+)\.md\)", part))
        lines = ["```{toctree}", ":hidden:", f":caption: {caption}", *pages, "```"]
        source[0] += "\n" + "\n".join(lines) + "\n"


def set_reports_apart(app, name, source):
    """Keep the papers' reports out of the sidebar, and their tables out of the search."""
    if name.startswith("results/"):
        source[0] = "---\norphan: true\nnosearch: true\n---\n" + source[0]


def show_examples_as_code(app, context, lines):
    """In a command's help, a colon introduces an example. Sphinx needs two."""
    lines[:] = [f"{line}:" if line.endswith(":") else line for line in lines]


def setup(app):
    app.connect("sphinx-click-process-description", show_examples_as_code)
    app.add_lexer("csv", TextLexer)
    app.connect("source-read", add_sidebar)
    app.connect("source-read", set_reports_apart)
