"""Finds the programs that the local servers need, and fetches those that are missing.

In order: $LAB_BIN or $LAB_KAFKA_LIBS, PATH, then the cache. A fetch happens once.
"""

import fcntl
import hashlib
import importlib.util
import os
import re
import shutil
import ssl
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from podledger.errors import BadInput, Failure
from podledger.testing.processes import run_to_end

KUBERNETES_VERSION = "1.34.3"
KAFKA_VERSION = "4.3.1"
OLDEST_JAVA = 17
FETCH_TIMEOUT_S = 1800
KUBERNETES_PROGRAMS = (
    "etcd",
    "kube-apiserver",
    "kube-controller-manager",
    "kube-scheduler",
    "kubectl",
)
KUBERNETES_PACKAGES = (
    f"kubernetes-server=={KUBERNETES_VERSION}",
    f"kubernetes-client=={KUBERNETES_VERSION}",
    "etcd",
)
JAVA_PACKAGES = (f"openjdk>={OLDEST_JAVA},<22", "maven>=3.8,<4")
# In full, or Maven would report a network fault as "no plugin found".
COPY_JARS_GOAL = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"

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


class MissingExtra(Failure, ImportError):
    """The command line prints it plainly, and `pytest.importorskip` can be told to skip on it."""


def missing_extra(package: str) -> MissingExtra:
    return MissingExtra(
        f"podledger.testing needs the Python package {package}, which comes with podledger's "
        "`testing` extra: pip install '.[testing]' in its source folder"
    )


def cache_dir() -> Path:
    configured = Path(os.environ.get("XDG_CACHE_HOME", ""))
    return (configured if configured.is_absolute() else Path.home() / ".cache") / "podledger"


def kubernetes_bin() -> Path:
    """A folder that holds all of `KUBERNETES_PROGRAMS`."""
    if given := _given_folder("LAB_BIN", KUBERNETES_PROGRAMS):
        return given
    # All from PATH or none, since their versions must suit each other.
    found = [str(Path(path).absolute()) for path in map(shutil.which, KUBERNETES_PROGRAMS) if path]
    if len(found) == len(KUBERNETES_PROGRAMS):
        return _linked(found)
    return _conda_prefix(f"kubernetes-{KUBERNETES_VERSION}", KUBERNETES_PACKAGES) / "bin"


def java() -> Path:
    return _java_on_path() or _conda_prefix("java", JAVA_PACKAGES) / "bin" / "java"


def kafka_libs() -> Path:
    """A folder that holds the broker's jars."""
    if given := _given_folder("LAB_KAFKA_LIBS", ["kafka_2.13-*.jar"]):
        return given
    what = f"Kafka {KAFKA_VERSION} with Maven"
    return _cached(f"kafka-{KAFKA_VERSION}", what, _copy_kafka_jars) / "libs"


def _given_folder(variable: str, patterns: Sequence[str]) -> Path | None:
    if not os.environ.get(variable):
        return None
    folder = Path(os.environ[variable]).absolute()
    if missing := [pattern for pattern in patterns if not any(folder.glob(pattern))]:
        raise BadInput(f"${variable} is {folder}, which lacks {', '.join(missing)}")
    return folder


def _java_on_path() -> Path | None:
    found = shutil.which("java")
    return Path(found) if found and _java_version(found) >= OLDEST_JAVA else None


def _java_version(program: str) -> int:
    """The major version, or 0 if it does not run, like the placeholder that macOS ships."""
    try:
        answer = subprocess.run([program, "-version"], capture_output=True, text=True, timeout=60)
    except (OSError, subprocess.TimeoutExpired):
        return 0
    match = re.search(r'version "(\d+)', answer.stderr)
    return int(match[1]) if match else 0


def _cached(name: str, what: str, fetch: Callable[[Path], None]) -> Path:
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
    except Failure as failure:
        raise Failure(f"cannot fetch {what}: {failure}") from failure
    return folder


def _linked(programs: Sequence[str]) -> Path:
    """One folder for programs that may lie in several."""
    digest = hashlib.sha256(os.fsencode(os.pathsep.join(programs))).hexdigest()[:12]

    def link(folder: Path) -> None:
        for program in map(Path, programs):
            (folder / program.name).symlink_to(program)

    return _cached(f"path-{digest}", "links to the programs on PATH", link)


def _conda_prefix(name: str, packages: Sequence[str]) -> Path:
    def fetch(prefix: Path) -> None:
        if importlib.util.find_spec("rattler") is None:
            raise missing_extra("py-rattler")
        # Beside the prefix, so that files are linked into it and a second try loses nothing.
        downloads = cache_dir() / f"{name}.downloads"
        install = [sys.executable, "-m", "podledger.testing._conda"]
        _download([*install, prefix, downloads, *packages], prefix / "rattler.log")
        shutil.rmtree(downloads, ignore_errors=True)

    return _cached(name, f"{' '.join(packages)} from conda-forge", fetch)


def _copy_kafka_jars(folder: Path) -> None:
    (folder / "pom.xml").write_text(KAFKA_POM)
    maven: str | Path | None = shutil.which("mvn")
    env = dict(os.environ)
    flags = ["-q", "-B", "-f", str(folder / "pom.xml"), "-DoutputDirectory=libs"]
    if maven is None or _java_on_path() is None:
        prefix = _conda_prefix("java", JAVA_PACKAGES)
        maven = prefix / "bin" / "mvn"
        env["JAVA_HOME"] = str((prefix / "bin" / "java").resolve().parents[1])
        flags += _system_trust_flags(folder / "truststore.p12")
    _download([maven, *flags, COPY_JARS_GOAL], folder / "maven.log", env)


def _system_trust_flags(store: Path) -> list[str]:
    """Make a fetched Java trust what the system does: it knows no company's own authority."""
    from podledger.testing.certificates import java_truststore

    bundle = ssl.get_default_verify_paths().cafile
    if bundle is None:
        return []
    password = "changeit"  # The format demands one, though the contents are public.
    try:
        store.write_bytes(java_truststore(Path(bundle).read_bytes(), password))
    except ValueError as error:
        raise Failure(f"{bundle} is not a PEM file of certificates") from error
    return [
        f"-Djavax.net.ssl.trustStore={store}",
        f"-Djavax.net.ssl.trustStorePassword={password}",
    ]


def _download(
    command: Sequence[str | Path], log: Path, env: Mapping[str, str] | None = None
) -> None:
    try:
        run_to_end(command, log, FETCH_TIMEOUT_S, env)
    except Failure as failure:
        raise Failure(
            f"{failure}\nCheck the network, and $SSL_CERT_FILE if it has an authority of its own. "
            "To work offline, see Local servers in docs/development.md."
        ) from failure
