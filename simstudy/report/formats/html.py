"""Write the report as one HTML page that needs no other file and no network."""

import base64
from importlib import resources

import jinja2

from simstudy.report.content import Report, is_bold, typeset

MOST_ROWS = 300  # of a table on the page


def page(report: Report) -> str:
    return _rendered(report, whole=True)


def fragment(report: Report) -> str:
    """Return the report as HTML for a notebook, whose own styles it leaves alone."""
    return _rendered(report, whole=False)


def _rendered(report: Report, whole: bool) -> str:
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    environment.filters["kind"] = lambda block: type(block).__name__
    environment.filters["typeset"] = typeset
    environment.tests["bold"] = is_bold
    template = resources.files(__package__).joinpath("page.html.jinja").read_text("utf-8")
    return environment.from_string(template).render(report=report, whole=whole, most_rows=MOST_ROWS)
