"""Lints the Jobs in files and folders. A fault in one document costs no other its findings."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from podledger.errors import BadInput
from podledger.files.documents import Document, read_documents
from podledger.files.text import STANDARD_INPUT, display_name
from podledger.lint.fields import Field
from podledger.lint.findings import Finding, WrongType, lint_job
from podledger.lint.manifests import Manifest, find_manifests, looks_like
from podledger.lint.quantities import WrittenNumber

SUFFIXES = (".yaml", ".yml", ".json", ".jsonl", ".ndjson")


@dataclass(frozen=True, slots=True)
class Entry:
    file: str
    line: int
    template: str | None
    kind: str
    namespace: str | None
    name: str | None
    findings: list[tuple[int, Finding]]  # each with its line

    def texts(self, kind: str) -> list[str]:
        return [finding.text for _, finding in self.findings if finding.kind == kind]


def lint_paths(paths: list[str]) -> tuple[list[Entry], list[BadInput]]:
    run = _Run()
    for path in paths:
        if path != STANDARD_INPUT and os.path.isdir(path):  # noqa: PTH112 (Path's can raise)
            run.add_folder(path)
        elif form := run.add_file(path):
            cause = f"holds no Kubernetes objects; it looks like {form}"
            run.errors.append(BadInput(f"{display_name(path)}: {cause}"))
    return run.entries, run.errors


class _Run:
    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.errors: list[BadInput] = []

    def add_folder(self, folder: str) -> None:
        """Values files and the like lie beside manifests, so a file that holds none is let be."""
        forms = [self.add_file(file) for file in self._files_in(folder)]
        if all(forms):
            cause = f"holds no Kubernetes objects in files ending {', '.join(SUFFIXES)}"
            self.errors.append(BadInput(f"{folder}: {cause}"))

    def add_file(self, file: str) -> str | None:
        """Returns what the file looks like, if it gave neither an object nor an error."""
        error_count, is_usable, form = len(self.errors), False, None
        documents = read_documents(file, on_broken=self.errors.append, parse_float=WrittenNumber)
        try:
            for document in documents:
                is_usable |= self._add_document(file, document)
                form = form or looks_like(document.value)
        except BadInput as error:
            self.errors.append(error)
        if is_usable or len(self.errors) > error_count:
            return None
        return form or "an empty file"

    def _add_document(self, file: str, document: Document) -> bool:
        is_usable: bool = document.value == []  # an empty list of Jobs is an answer too
        for manifest in find_manifests(document.value):
            is_usable |= bool(manifest.kind)
            if manifest.is_misspelt_job:
                place = f"{display_name(file)}:{document.line_of((*manifest.path, 'kind'))}"
                self.errors.append(BadInput(f"{place}: kind: expected Job or CronJob"))
            if not manifest.is_job:
                continue
            try:
                self.entries.append(_entry(file, document, manifest))
            except WrongType as error:
                line = document.line_of(manifest.path + error.path)
                origin = f" (from {document.helm_source})" if document.helm_source else ""
                self.errors.append(BadInput(f"{display_name(file)}:{line}: {error}{origin}"))
        return is_usable

    def _files_in(self, folder: str) -> Iterator[str]:
        for parent, folders, names in os.walk(folder, onerror=self._add_unreadable):
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            for name in sorted(names):
                if name.lower().removesuffix(".gz").endswith(SUFFIXES) and name[0] != ".":
                    yield str(Path(parent, name))

    def _add_unreadable(self, error: OSError) -> None:
        self.errors.append(BadInput(f"{error.filename}: cannot be read: {error.strerror}"))


def _entry(file: str, document: Document, manifest: Manifest) -> Entry:
    findings = lint_job(manifest.value | {"kind": manifest.kind})
    metadata = Field(manifest.value)["metadata"]
    return Entry(
        file=file,
        line=document.line_of(manifest.path),
        template=document.helm_source,
        kind=manifest.kind,
        namespace=metadata["namespace"].text() or None,
        name=metadata["name"].text() or metadata["generateName"].text() or None,
        findings=[(document.line_of(manifest.path + each.path), each) for each in findings],
    )
