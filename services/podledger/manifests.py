"""Writes YAML that kubectl reads back as it was meant."""

from __future__ import annotations

from typing import Any

import yaml


def manifest_text(manifest: dict[str, Any]) -> str:
    return yaml.dump(manifest, Dumper=_Dumper, sort_keys=False, width=2**30)


def filled(fields: dict[str, Any]) -> dict[str, Any]:
    """Without the fields that are empty, which a person would not have written."""
    return {key: value for key, value in fields.items() if value}


class _Dumper(yaml.SafeDumper):
    pass


def _represent_text(dumper: _Dumper, text: str) -> yaml.ScalarNode:
    """kubectl reads y, n, 1e3 and 0o7 as booleans and numbers, and PyYAML would not quote them."""
    style = None
    if "\n" in text:
        style = "|"
    elif text.lower() in ("y", "n") or not (text[:1].isalpha() or text.startswith("/")):
        style = '"'
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _represent_text)
