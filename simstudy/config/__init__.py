"""This package turns YAML or a mapping into a checked `Study`.

Every message with a line number starts here.
"""
