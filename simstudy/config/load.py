"""Read a config and make every check that needs none of the user's code."""

from pathlib import Path

from simstudy.config import document, schema
from simstudy.config.design import check_design
from simstudy.config.document import Document
from simstudy.config.reporting import check_entries
from simstudy.config.study import Study


def load(path: Path, **overrides: int | None) -> tuple[Study, Document]:
    """The study and its document. Problems wait in the document for those of the code."""
    source = document.read(path)
    if isinstance(source.content, dict):
        source.content |= {key: value for key, value in overrides.items() if value is not None}
    study = schema.validate(source)
    if check_design(study, source):
        check_entries(study, source)
    return study, source
