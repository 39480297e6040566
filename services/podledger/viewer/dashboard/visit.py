"""One request for a page: what was asked, and what there is to answer it with."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from urllib.parse import quote, urlencode

from podledger.errors import BadInput
from podledger.viewer.dashboard.clusters import Cluster
from podledger.viewer.dashboard.paced import Paced
from podledger.viewer.dashboard.roster import Choice, Roster
from podledger.viewer.past import Json, Past

LONGEST_PARAMETER = 512


@dataclass(frozen=True)
class Links:
    """All are relative, so that the pages work under any prefix."""

    root: str
    query: Mapping[str, str]
    trace_url: str | None

    def page(self, path: str, **query: object) -> str:
        """Keeps the cluster that was chosen."""
        return self.root + path + _query_text({"cluster": self.query.get("cluster"), **query})

    def here(self, **changes: object) -> str:
        return _query_text({**self.query, "page": None, **changes}) or "?"

    def explain(self, subject: Json) -> str:
        kind, name = (quote(part, safe="") for part in (subject["kind"].lower(), subject["name"]))
        place = {key: subject.get(key) for key in ("cluster", "namespace", "uid")}
        return f"{self.root}explain/{kind}/{name}{_query_text(place)}"

    def trace(self, trace_id: str) -> str | None:
        return self.trace_url and self.trace_url.replace("{trace_id}", quote(trace_id, safe=""))


@dataclass
class Visit:
    past: Past
    roster: Roster
    paced: Paced
    links: Links
    path: Mapping[str, str]
    clusters: dict[str, Cluster]
    now_ms: int
    reused_ms: int = 0  # the age of the oldest answer that was reused

    def asked(self, name: str) -> str:
        text = self.links.query.get(name, "")
        if len(text) > LONGEST_PARAMETER or not "".join(text.split()).isprintable():
            raise BadInput(f"`{name}` must be at most {LONGEST_PARAMETER} printable characters")
        return text

    def choice(self, section: str, state: str = "") -> Choice:
        return Choice(section, self.asked("cluster"), state)

    def reusing(self, key: Hashable, work: Callable[[], Json]) -> Json:
        answer, age_ms = self.paced.get(key, work)
        self.reused_ms = max(self.reused_ms, age_ms)
        return answer


def _query_text(query: Mapping[str, object]) -> str:
    given = {name: value for name, value in query.items() if value}
    return f"?{urlencode(given)}" if given else ""
