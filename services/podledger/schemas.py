"""Writes the JSON Schema of every record, of settings and of scenarios, and the page of settings.

python -m podledger.schemas FOLDER [PAGE]
"""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import orjson
from pydantic import TypeAdapter

from podledger.model.commands import Message
from podledger.model.decisions import Decision
from podledger.model.events import Event
from podledger.model.records import Packed, StoredRow
from podledger.processor.engine import Engine
from podledger.settings import Settings, known_keys
from podledger.simulation.input.scenario import Scenario

DIALECT = "https://json-schema.org/draft/2020-12/schema"
PAGE_HEAD = """# Settings

<!-- Generated from the code by `make schemas`. -->

Settings come from the YAML file named by `--config`, then from variables, then from
`--set KEY=VALUE`; the last wins. The variable for `jobs.backoff.base` is
`PODLEDGER_JOBS_BACKOFF_BASE`. An unknown key or variable is an error. Durations are written as
`500ms`, `10s`, `1h30m` or `7d`, and a list on the command line as YAML: `[a, b]`.

```yaml
jobs:
  backoff: {base: 30s, cap: 1h}
  forgive_disruptions: true
```

With roles apart, set `jobs`, `health`, `kubeflow`, `placement`, `maintenance` and `connector` on
each cluster's connector. It sends them to the processor when it starts, so each cluster can have
its own.

| Key | Default | Meaning |
|---|---|---|
"""


def schemas() -> dict[str, bytes]:
    """By path within the folder."""
    stored: Any = StoredRow
    types: dict[str, Any] = {
        "settings": Settings,
        "scenario": Scenario,
        "events": Packed[Event],
        "commands": Packed[Message],
        "decisions": Packed[Decision],
    }
    for kind, table in Engine().context.store.tables.items():
        types[f"rows/{kind}"] = stored[table.row_type]
    return {f"{name}.json": _render(name, each) for name, each in types.items()}


def _render(name: str, described: Any) -> bytes:
    schema = {"$schema": DIALECT, **TypeAdapter(described).json_schema(), "title": name}
    return orjson.dumps(schema, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)


def settings_page() -> str:
    defaults, rows = Settings().model_dump(mode="json"), []
    for key, field in known_keys().items():
        default: Any = defaults
        for step in key.split("."):
            default = default[step]
        shown = "" if default in (None, []) else f"`{orjson.dumps(default).decode()}`"
        meaning = " ".join((field.description or "").split())
        rows.append(f"| `{key}` | {shown.replace(chr(34), '')} | {meaning} |\n")
    return PAGE_HEAD + "".join(rows)


def write_schemas(folder: Path) -> None:
    for stale in folder.glob("rows/*.json"):
        stale.unlink()
    for name, content in schemas().items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


if __name__ == "__main__":
    write_schemas(Path(sys.argv[1]))
    for page in sys.argv[2:]:
        Path(page).write_text(settings_page())
