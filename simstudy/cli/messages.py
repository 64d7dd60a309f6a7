"""Messages go to stderr, which leaves stdout to the tables."""

import sys


def printable(text: str) -> str:
    """Without the control codes that a terminal would obey."""
    return "".join(letter if letter.isprintable() or letter == "\n" else " " for letter in text)


def notify(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)
