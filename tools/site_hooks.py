"""MkDocs hooks that bring the changelog, the configs and the papers' reports into the site.

The pages link to those files where they lie in the repository, so that they can be read there too.
"""

import re
from pathlib import Path

from mkdocs.structure.files import File

ROOT = Path(__file__).parents[1]
LANGUAGES = {".R": "r", ".py": "python", ".tex": "latex", ".yaml": "yaml"}


def on_files(files, config):
    def add(name, **source):
        files.append(File.generated(config, name, **source))

    changelog = (ROOT / "CHANGELOG.md").read_text("utf-8")
    add("CHANGELOG.md", content=changelog.replace("](docs/", "]("))
    for path in [*ROOT.glob("results/*/report.md"), *ROOT.glob("results/*/figures/*.png")]:
        add(path.relative_to(ROOT).as_posix(), abs_src_path=str(path))
    for path in ROOT.glob("configs/**/*"):
        name = path.relative_to(ROOT).as_posix()
        if path.suffix in LANGUAGES and "results" not in name:
            # As a page, since a browser would download the file itself.
            listing = f"```{LANGUAGES[path.suffix]}\n{path.read_text('utf-8')}```"
            add(f"{name}.md", content=f"# `{name}`\n\n{listing}\n")
    return files


def on_page_markdown(markdown, page, **_):
    if page.file.src_uri.startswith(("configs/", "results/")):
        page.meta["search"] = {"exclude": True}  # their tables would crowd out the manual
        return markdown
    markdown = re.sub(r"(\]\([./]*configs/[^)]+)\)", r"\1.md)", markdown)
    return re.sub(r"\]\(\.\./([./]*(?:configs/|results/|CHANGELOG))", r"](\1", markdown)
