"""This package turns YAML or a mapping into a checked `Study`.

Start at `load.py`. It reads a `Document` (`yaml_file.py`, `mapping.py`), builds the models of
`study.py` from it (`validation.py`), and checks them against each other (the `*_checks.py` files).
Every message with a line number starts here.
"""
