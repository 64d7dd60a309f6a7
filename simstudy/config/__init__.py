"""YAML in, a checked `Study` out. Every message with a line number starts here."""
