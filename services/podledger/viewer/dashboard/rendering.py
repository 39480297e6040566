"""The templates, and the helpers that they may call. All text is escaped."""

from __future__ import annotations

import re
from collections.abc import Callable

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from podledger.model.times import parse_time_ms
from podledger.terminal import printable
from podledger.viewer import health, words
from podledger.viewer.past import Json, moment
from podledger.viewer.story import attempts

TIME = re.compile(r"\b(\d{4}-\d\d-\d\d)T(\d\d:\d\d:\d\d)Z", re.A)
REFERENCE = re.compile(
    r"(?<!\S)(?P<kind>[a-z]+)/(?P<name>[a-z\d.-]+) -n (?P<namespace>[a-z\d-]+)", re.A
)
LARGEST_UNIT = re.compile(r"(\d+[a-z]).*")
LONGEST_TEXT = 2000
TONES = {
    "good": ("Complete", "Succeeded", "Live", "Ready"),
    "bad": ("Failed", "Suspect", "Lost", "Stale", "RequestorFailed"),
    "warn": ("Waiting", "Disrupted", "Unhealthy", "Pending"),
    "busy": ("Running", "Active", "Scheduled", "Cordon", "WaitForPodCompletion", "Draining"),
}
TONE_OF = {state: tone for tone, states in TONES.items() for state in states}


def make_environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_visible,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters |= {
        "age": _age,
        "condition": words.condition_name,
        "consequence": lambda found, node: health.tell_verdict(found, node)[2],
        "counted": words.count,
        "hours": words.hours,
        "lasting": words.length,
        "moment": moment,
        "ms": parse_time_ms,
        "node_then": attempts.describe_node_then,
        "number": "{:,}".format,
        "prose": _prose,
        "rank": attempts.rank,
        "tone": lambda state: TONE_OF.get(state, "plain"),
    }
    return environment


def _visible(value: object) -> object:
    """Marks that reverse or hide text are spelt out, as on a terminal."""
    if isinstance(value, str) and not isinstance(value, Markup):
        return printable(value)
    return "" if value is None else value


def _age(at: str) -> str:
    """In its largest unit alone, so that a page left open is calm."""
    return LARGEST_UNIT.sub(r"\1", words.age(at) or "")


def _prose(text: str, link: Callable[[Json], str] | None = None, cluster: str = "") -> Markup:
    """Given `link`, a `job/NAME -n NAMESPACE` becomes a link to that object."""

    def anchor(named: re.Match[str]) -> str:
        href = link and link(named.groupdict() | {"cluster": cluster})
        return Markup('<a href="{}">{}</a>').format(href, named[0]) if href else named[0]

    text = " ".join(text[:LONGEST_TEXT].split()) + "…" * (len(text) > LONGEST_TEXT)
    safe = str(escape(printable(text)))
    safe = TIME.sub(r'<time datetime="\g<0>">\1 \2</time>', safe)
    return Markup(REFERENCE.sub(anchor, safe))
