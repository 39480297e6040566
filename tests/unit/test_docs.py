"""What the manual links to, and the flags, settings, annotations and metrics it names, exist."""

import re
from functools import cache
from pathlib import Path

import pytest
from typer.main import get_command

from podledger.cli.main import app
from podledger.settings import known_keys

ROOT = Path(__file__).parents[2]
PAGES = [
    ROOT / "README.md",
    *sorted(
        page for folder in ("docs", "infra", "tests") for page in (ROOT / folder).rglob("*.md")
    ),
]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def links(page):
    for target in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page)):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), flags=re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@cache
def source(folder=""):
    return "".join(
        file.read_text() for file in (ROOT / "services/podledger" / folder).rglob("*.py")
    )


@each_page
def test_links_resolve(page):
    broken = [
        f"{target.name}#{anchor}"
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_readme_leads_to_every_page():
    assert set((ROOT / "docs").glob("*.md")) - dict(links(ROOT / "README.md")).keys() == set()


@each_page
def test_commands_have_the_flags_that_they_are_given(page):
    commands = get_command(app).commands
    text = page.read_text().replace("\\\n", " ")
    unknown = [
        f"{name} {flag}"
        for name, rest in re.findall(
            rf"(?<!-n )podledger ({'|'.join(commands)})\b([^`|#&\n]*)", text
        )
        for flag in re.findall(r"(?<= )--?[a-zA-Z][\w-]*", rest)
        if not any(flag in option.opts for option in commands[name].params)
    ]
    assert unknown == []


@each_page
def test_settings_exist(page):
    keys = list(known_keys())
    sections = "|".join({key.partition(".")[0] for key in keys})
    named = re.findall(rf"(?:`|--set '?)((?:{sections})(?:\.[a-z_]+)+)[`=:]", page.read_text())
    others = {
        "health.podledger.io",
        "history.db",
        "history.db.corrupt",
        "kafka.brokers",
        "kubeflow.org",
    }
    unknown = {name for name in named if not any(f"{key}.".startswith(f"{name}.") for key in keys)}
    assert unknown - others == set()


@each_page
def test_annotations_exist(page):
    named = re.findall(r"podledger\\?\.io(/[a-z-]*[a-z])", page.read_text())
    assert [name for name in named if f'podledger.io{name}"' not in source()] == []


@each_page
def test_metrics_exist(page):
    # In the code a name has dots and no suffix, and those of maintenance are put together.
    known = source("telemetry").replace(".", "_")
    named = re.findall(
        r"\bpodledger_(?:maintenance_)?(\w+?)(?:_seconds|_total)?\b", page.read_text()
    )
    assert [name for name in named if not re.search(rf'"(podledger_)?{name}"', known)] == []
