"""A pytest plugin that runs other tests under the chart's accounts: `-p tests.deploy.accounts`.

A controller that is given a control plane's administrator gets instead the ServiceAccount of a
release with its own settings, and the `connector.permit` that the chart would give it.
"""

import json
import secrets
from argparse import ArgumentParser
from collections import Counter

import pytest

from podledger.errors import BadInput
from podledger.settings import load_settings
from podledger.testing.control_plane import ControlPlane
from tests.deploy.chart import Release
from tests.e2e.controller import Controller

TALLY = Counter()


def pytest_terminal_summary(terminalreporter):
    if TALLY:
        terminalreporter.write_line(f"Controllers by account: {dict(TALLY)}")


@pytest.fixture(scope="session", autouse=True)
def _under_chart_accounts():
    planes, accounts = {}, {}
    enter, make = ControlPlane.__enter__, Controller.__init__

    def note_plane(plane):
        planes[str(plane.kubeconfig)] = plane
        return enter(plane)

    def make_limited(controller, folder, *flags, **options):
        given = _parse(flags)
        values = given.kubeconfig in planes and _values(given, options.get("env") or {})
        TALLY["the chart's" if values else "the test's own"] += 1
        if values:
            key = given.kubeconfig, json.dumps(values)
            if key not in accounts:
                accounts[key] = _install(planes[given.kubeconfig], values)
            flags = (*flags, *accounts[key])  # the last --kubeconfig wins
        make(controller, folder, *flags, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ControlPlane, "__enter__", note_plane)
        patch.setattr(Controller, "__init__", make_limited)
        yield


def _parse(flags):
    parser = ArgumentParser(allow_abbrev=False)
    for names in (["--kubeconfig"], ["--config"], ["--namespace", "-n"]):
        parser.add_argument(*names)
    parser.add_argument("--set", action="append", default=[])
    parser.add_argument("--read-only", action="store_true")
    return parser.parse_known_args(list(map(str, flags)))[0]


def _values(given, env):
    """None for a controller that is meant not to start."""
    try:
        settings = load_settings(given.config, given.set, env)
    except BadInput:
        return None
    if given.namespace and (settings.maintenance.enabled or settings.placement.enabled):
        return None
    return {
        "settings": settings.policy.model_dump(mode="json", exclude_defaults=True),
        "watchNamespace": given.namespace or "",
        "readOnly": given.read_only,
        "installCRDs": False,
    }


def _install(plane, values):
    release = Release(plane, f"chart-{secrets.token_hex(4)}", plane.dir)
    release.install(values)
    flags = ["--kubeconfig", release.kubeconfig_of("podledger")]
    settings = json.loads(release.objects()["ConfigMap", "podledger"]["data"]["settings.json"])
    if "connector" in settings:
        flags.append(f"--set=connector.permit={json.dumps(settings['connector']['permit'])}")
    return flags
