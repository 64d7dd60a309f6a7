"""This package turns estimates into a report: first tables and figures, then files.

`kinds` gives an entry's estimates their wording, as a `display`. From those, `build` puts together
the report's `content`, with `tables`, `figures` and `findings`. `files` writes it in `formats`.
"""
