"""Tell the reader what a figure does not show, in its caption or at the top of the report."""

from simstudy.analysis.estimator import Measured
from simstudy.core.errors import counted, listing
from simstudy.report.display import Display
from simstudy.report.figures.subject import METHOD, Subject

_MOST_NAMED = 4  # of the infinite values, in a caption


def held_note(subject: Subject) -> str:
    """Write the caption's sentence on the factors that `where` holds at one level."""
    held = {
        name: levels[0]
        for name, levels in subject.levels.items()
        if len(levels) == 1 and name in subject.entry.where
    }
    return f" For {subject.display.labels.of_levels(held)}." if held else ""


def infinite_note(subject: Subject) -> str:
    """Write the caption's sentence on infinite estimates, which would pass for missing ones."""
    places = [_described(subject.display, measured) for measured in subject.infinite[:_MOST_NAMED]]
    if more := len(subject.infinite) - len(places):
        places.append(f"and {counted(more, 'other')}")
    return f" Infinite, and so not drawn: {'; '.join(places)}." if places else ""


def _described(display: Display, measured: Measured) -> str:
    levels = {
        name: level
        for name, level in measured.levels.items()
        if level != "" and len(display.estimates.design.levels(name)) > 1
    }
    labels = display.labels
    place = filter(None, [labels(measured.method, METHOD), labels.of_levels(levels)])
    return f"{display.measures[measured.measure].title} for {', '.join(place)}"


def panels_notice(subject: Subject, drawn: list[Measured]) -> str:
    """Write the notice of any panels that the entry's `plot` names and the figure lacks."""
    display, plot = subject.display, subject.plot
    named = [name for name in plot.panels or [] if name not in (plot.x, plot.y)]
    if not named:
        return ""

    def panel_of(measured: Measured) -> str:
        place = measured.place | {"measure": display.measures[measured.measure].title}
        return display.labels.of_levels({name: place[name] for name in named if name in place})

    wanted = map(panel_of, display.values(*display.main))
    shown = set(map(panel_of, drawn))
    lacking = [f"({panel})" for panel in dict.fromkeys(wanted) if panel and panel not in shown]
    if not lacking:
        return ""
    return (
        f"{display.heading}: the figure has no room or no values for "
        f'{counted(len(lacking), "panel")} that "plot" names: {listing(lacking, most=12)}. '
        'Choose fewer with "where", or split the entry.'
    )
