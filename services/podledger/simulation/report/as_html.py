"""Writes the result as one page that needs no other file or host."""

from __future__ import annotations

from jinja2 import Environment, PackageLoader, StrictUndefined

from podledger.simulation.report import plots, wording
from podledger.simulation.report.summary import Entry
from podledger.terminal import printable

MOST_ROWS = 200  # in each table of details


def as_html(summary: Entry) -> str:
    environment = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    return environment.get_template("page.html.jinja").render(
        sentences=wording.sentences(summary),
        comparison=wording.comparison(summary),
        axis=plots.axis(summary),
        plots=list(plots.plots(summary)),
        timelines=list(plots.timelines(summary)),
        details=list(wording.details(summary)),
        most_rows=MOST_ROWS,
    )
