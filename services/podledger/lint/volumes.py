"""The API server's warnings about volumes."""

from __future__ import annotations

from collections.abc import Iterator

from podledger.lint.fields import Field, Hit, quote
from podledger.lint.job import Job
from podledger.lint.quantities import fractional_bytes

_OLD_TYPES = {
    "photonPersistentDisk": "deprecated in v1.11, non-functional in v1.16+",
    "gitRepo": "deprecated in v1.11, and disabled by default in v1.33+",
    "scaleIO": "deprecated in v1.16, non-functional in v1.22+",
    "flocker": "deprecated in v1.22, non-functional in v1.25+",
    "storageOS": "deprecated in v1.22, non-functional in v1.25+",
    "quobyte": "deprecated in v1.22, non-functional in v1.25+",
    "glusterfs": "deprecated in v1.25, non-functional in v1.26+",
    "cephfs": "deprecated in v1.28, non-functional in v1.31+",
    "rbd": "deprecated in v1.28, non-functional in v1.31+",
}
_FIELD_SPELLINGS = {"storageOS": "storageos"}


def old_types_and_claims(job: Job) -> Iterator[Hit]:
    for volume in job.pod["volumes"]:
        for shown, message in _OLD_TYPES.items():
            if volume.has(name := _FIELD_SPELLINGS.get(shown, shown)):
                yield Hit("old-volume-type", f"{volume}.{shown}: {message}", volume[name].path)
        resources = volume["ephemeral"]["volumeClaimTemplate"]["spec"]["resources"]
        yield from fractional_bytes(resources["requests"], "storage")
        yield from fractional_bytes(resources["limits"], "storage")


def file_paths(job: Job) -> Iterator[Hit]:
    for volume in job.pod["volumes"]:
        name = f"volume {quote(volume['name'].text())}"
        for kind, paths in _sources(volume, "secretName"):
            files = _Files(f"{name} ({kind})")
            for path in paths:
                yield from files.add(path)
        yield from _projected(volume["projected"], f"{name} (Projected)")


def _projected(projected: Field, title: str) -> Iterator[Hit]:
    files = _Files(title)
    for entry in projected["sources"]:
        # The server drops sources that are behind a feature gate, which leaves the entry empty.
        sources = list(_sources(entry, "name"))
        if not sources:
            yield Hit("empty-projected-source", f"{title} has no sources provided", entry.path)
        for kind, paths in sources:
            for path in paths:
                yield from files.add(path, f" ({kind})")


def _sources(holder: Field, secret_name: str) -> Iterator[tuple[str, list[Field]]]:
    """What the server calls each source of files, and their paths."""

    def paths(name: str) -> list[Field]:
        return [item["path"] for item in holder[name]["items"]]

    if holder.has("configMap"):
        yield f"ConfigMap {quote(holder['configMap']['name'].text())}", paths("configMap")
    if holder.has("secret"):
        yield f"Secret {quote(holder['secret'][secret_name].text())}", paths("secret")
    if holder.has("downwardAPI"):
        yield "DownwardAPI", paths("downwardAPI")
    if holder.has("serviceAccountToken"):
        yield "ServiceAccountToken", [holder["serviceAccountToken"]["path"]]


class _Folder:
    """The files at a path and those under it, by their numbers."""

    def __init__(self) -> None:
        self.children: dict[str, _Folder] = {}
        self.here: list[int] = []
        self.under: list[int] = []


class _Files:
    """One volume's paths as a tree, so that the cost follows the overlaps and not the pairs."""

    def __init__(self, title: str) -> None:
        self._title = title
        self._root = _Folder()
        self._shown: list[str] = []
        self._compared_count: dict[str, int] = {}

    def add(self, field: Field, source: str = "") -> Iterator[Hit]:
        path = field.text().rstrip("/")
        if not path:
            return
        shown, trail = quote(path) + source, [self._root]
        for part in path.split("/"):
            trail.append(trail[-1].children.setdefault(part, _Folder()))
        overlapping = [number for folder in trail for number in folder.here] + trail[-1].under
        # A repeat needs comparing only with what has come since it was last seen.
        compared_count = self._compared_count.get(shown)
        self._compared_count[shown] = len(self._shown)
        for number in sorted(overlapping):
            if number >= (compared_count or 0):
                text = f"{self._title}: overlapping paths: {shown} with {self._shown[number]}"
                yield Hit("overlapping-paths", text, field.path)
        if compared_count is None:
            trail.pop().here.append(len(self._shown))
            for folder in trail:
                folder.under.append(len(self._shown))
            self._shown.append(shown)
