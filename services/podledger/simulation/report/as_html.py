"""Writes the result as one page that needs no other file or host."""

from __future__ import annotations

from podledger.pages import render_page
from podledger.simulation.report import plots, wording
from podledger.simulation.report.summary import Entry

MOST_ROWS = 200  # in each table of details


def as_html(summary: Entry) -> str:
    return render_page(
        __package__,
        sentences=wording.sentences(summary),
        comparison=wording.comparison(summary),
        axis=plots.axis(summary),
        plots=list(plots.plots(summary)),
        timelines=list(plots.timelines(summary)),
        details=list(wording.details(summary)),
        most_rows=MOST_ROWS,
    )
