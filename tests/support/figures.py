"""Reading what a figure shows."""

from matplotlib.text import Text


def words_in(figure):
    return [text.get_text().replace("\n", " ") for text in figure.findobj(Text) if text.get_text()]
