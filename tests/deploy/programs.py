"""Helm, Prometheus and Compose: from conda-forge, fetched once, so that their versions are known."""

import subprocess

from podledger.testing import tools

PACKAGES = ("kubernetes-helm==4.2.0", "prometheus==2.34.0", "docker-compose==5.5.1")


def program(name):
    return tools._conda_prefix("deploy-1", PACKAGES) / "bin" / name


def run(name, *arguments, status=0, **options):
    command = [program(name), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == status, done.stdout + done.stderr
    return done
