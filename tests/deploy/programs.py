"""Helm, Compose and promtool, each fetched once into the cache that the local servers use."""

import shutil
import subprocess

import pytest

from podledger.testing import tools

FROM_CONDA_FORGE = {
    "helm": ("kubernetes-helm", "4.2.0"),
    "docker-compose": ("docker-compose", "5.5.1"),
}


def run(name, *arguments, status=0, **options):
    command = [_promtool() if name == "promtool" else _from_conda_forge(name), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def _from_conda_forge(name):
    package, version = FROM_CONDA_FORGE[name]
    return tools._conda_prefix(f"{name}-{version}", [f"{package}=={version}"]) / "bin" / name


def _promtool():
    """conda-forge's Prometheus lacks it. Debian's is unpacked, as installing starts a server."""

    def unpack(folder):
        # It has a package of its own since Debian 13.
        is_apart = subprocess.run(["apt-cache", "show", "promtool"], capture_output=True).stdout
        download = ["apt-get", "download", "promtool" if is_apart else "prometheus"]
        done = subprocess.run(download, cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, f"{done.stderr}Run apt-get update, or put promtool on PATH."
        [package] = folder.glob("*.deb")
        subprocess.run(["dpkg-deb", "--extract", package, folder], check=True)
        package.unlink()

    if found := shutil.which("promtool"):
        return found
    if not shutil.which("apt-get"):
        pytest.skip("promtool is not on PATH")
    return tools._cached("promtool", "promtool from Debian", unpack) / "usr/bin/promtool"
