"""Turn a report into the files of its folder, in every format."""

from simstudy.report import numbers
from simstudy.report.content import Picture, Report, Table
from simstudy.report.formats import html, latex, markdown, spreadsheet


def files_of(report: Report, summary: list[list[object]], docx: bool) -> dict[str, bytes]:
    """Return the contents of the report's files, by their paths within its folder."""
    texts = {
        "summary.csv": spreadsheet.summary(summary),
        "report.html": html.page(report),
        "report.md": markdown.page(report),
        **numbers.files_of(report.numbers),
    }
    files = {}
    if docx:
        from simstudy.report.formats import word  # slow to import

        files["report.docx"] = word.document(report)
    for block in report.blocks:
        if isinstance(block, Table):
            texts[f"tables/{block.name}.csv"] = spreadsheet.table(block)
            texts[f"tables/{block.name}.tex"] = latex.table(block)
        elif isinstance(block, Picture):
            files[f"figures/{block.name}.png"] = block.png
            files[f"figures/{block.name}.pdf"] = block.pdf
    return files | {name: text.encode(errors="replace") for name, text in texts.items()}
