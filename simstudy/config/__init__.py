"""YAML or a mapping in, a checked `Study` out. Every message with a line number starts here."""
