"""Fills in the page of a report. All text is escaped, and invisible marks are spelt out."""

from __future__ import annotations

from jinja2 import Environment, PackageLoader, StrictUndefined

from podledger.terminal import printable


def render_page(package: str, /, **values: object) -> str:
    """The template is that package's `page.html.jinja`."""
    environment = Environment(
        loader=PackageLoader(package, "."),
        autoescape=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    return environment.get_template("page.html.jinja").render(values)
