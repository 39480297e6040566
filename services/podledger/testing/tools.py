"""Finds the programs that the local servers need, and fetches those that are missing.

In order: $LAB_BIN or $LAB_KAFKA_LIBS, PATH, then the cache. A fetch happens once.
"""

import asyncio
import fcntl
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from podledger.errors import BadInput, Failure

KUBERNETES_VERSION = "1.34.3"
KAFKA_VERSION = "4.3.1"
OLDEST_JAVA = 17
KUBERNETES_PROGRAMS = ("etcd", "kube-apiserver", "kube-controller-manager", "kubectl")
KUBERNETES_PACKAGES = (
    f"kubernetes-server=={KUBERNETES_VERSION}",
    f"kubernetes-client=={KUBERNETES_VERSION}",
    "etcd",
)
JAVA_PACKAGES = (f"openjdk>={OLDEST_JAVA},<22", "maven>=3.8,<4")

KAFKA_POM = f"""<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>io.podledger</groupId><artifactId>local-broker</artifactId><version>0</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId>
      <version>{KAFKA_VERSION}</version>
    </dependency>
    <dependency>
      <groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.36</version>
    </dependency>
  </dependencies>
</project>
"""


def missing_extra(package: str) -> Failure:
    return Failure(
        f"local servers need the Python package {package}, which comes with podledger's "
        "`testing` extra: pip install 'podledger[testing]'"
    )


def cache_dir() -> Path:
    configured = Path(os.environ.get("XDG_CACHE_HOME", ""))
    return (configured if configured.is_absolute() else Path.home() / ".cache") / "podledger"


def kubernetes_bin() -> Path:
    """A folder that holds etcd, kube-apiserver, kube-controller-manager and kubectl."""
    if given := _given_folder("LAB_BIN", KUBERNETES_PROGRAMS):
        return given
    prefix = _conda_prefix(f"kubernetes-{KUBERNETES_VERSION}", KUBERNETES_PACKAGES)
    return prefix / "bin"


def java() -> Path:
    found = shutil.which("java")
    if found and _java_version(found) >= OLDEST_JAVA:
        return Path(found)
    return _conda_prefix("java", JAVA_PACKAGES) / "bin" / "java"


def kafka_libs() -> Path:
    """A folder that holds the broker's jars."""
    if given := _given_folder("LAB_KAFKA_LIBS", ["kafka_2.13-*.jar"]):
        return given
    what = f"Kafka {KAFKA_VERSION} with Maven"
    return _fetched(f"kafka-{KAFKA_VERSION}", what, _copy_kafka_jars) / "libs"


def _given_folder(variable: str, patterns: Sequence[str]) -> Path | None:
    if not os.environ.get(variable):
        return None
    folder = Path(os.environ[variable]).absolute()
    if missing := [pattern for pattern in patterns if not any(folder.glob(pattern))]:
        raise BadInput(f"${variable} is {folder}, which lacks {', '.join(missing)}")
    return folder


def _java_version(program: str) -> int:
    """The major version, or 0 if it does not run, like the placeholder that macOS ships."""
    try:
        answer = subprocess.run([program, "-version"], capture_output=True, text=True, timeout=60)
    except (OSError, subprocess.TimeoutExpired):
        return 0
    match = re.search(r'version "(\d+)', answer.stderr)
    return int(match[1]) if match else 0


def _fetched(name: str, what: str, fetch: Callable[[Path], None]) -> Path:
    """The cache's folder of this name, which `fetch` fills unless it is complete already.

    conda writes a folder's path into its files, so it cannot be filled aside and renamed. A
    marker, written last, commits it instead.
    """
    folder = cache_dir() / name
    complete = folder / ".complete"
    if complete.exists():
        return folder
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with (folder.parent / f"{name}.lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                print(f"Waiting for another process to fetch {what}", file=sys.stderr, flush=True)
                fcntl.flock(lock, fcntl.LOCK_EX)
            if not complete.exists():
                print(f"Fetching {what} into {folder} (once)", file=sys.stderr, flush=True)
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                fetch(folder)
                complete.touch()
    except OSError as error:
        raise Failure(
            f"cannot fetch {what} into {folder}: {error}. $XDG_CACHE_HOME moves the cache."
        ) from error
    return folder


def _conda_prefix(name: str, packages: Sequence[str]) -> Path:
    what = f"{', '.join(packages)} from conda-forge"

    def fetch(prefix: Path) -> None:
        # In a thread, because the caller may be inside an event loop.
        with ThreadPoolExecutor(1) as pool:
            pool.submit(asyncio.run, _install(packages, prefix)).result()

    return _fetched(name, what, fetch)


async def _install(packages: Sequence[str], prefix: Path) -> None:
    try:
        import rattler
    except ModuleNotFoundError as error:
        raise missing_extra("py-rattler") from error

    downloads = cache_dir() / "conda"
    records = await rattler.solve(
        ["conda-forge"],
        packages,
        gateway=rattler.Gateway(cache_dir=downloads / "repodata"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=downloads / "packages", show_progress=False)


def _copy_kafka_jars(folder: Path) -> None:
    (folder / "pom.xml").write_text(KAFKA_POM)
    command = ["mvn", "-q", "-B", "dependency:copy-dependencies", "-DoutputDirectory=libs"]
    subprocess.run(command, cwd=folder, check=True)
