"""What a person sees when something is wrong: one line, the right status, and no secret."""

import os
import resource
import signal
import subprocess
from contextlib import closing
from importlib.metadata import version

import pytest

from podledger.bus.embedded.ledger import Ledger
from podledger.bus.interface import Output, RowKey
from podledger.testing.processes import free_port
from tests.e2e.controller import PODLEDGER
from tests.unit.kube.support import write_kubeconfig

RUN = ["run", "--kubeconfig", "config", "--state", "state"]


@pytest.fixture
def podledger(tmp_path):
    server = f"https://127.0.0.1:{free_port()}"
    write_kubeconfig(tmp_path / "config", {"server": server}, {"token": "hunter2"})

    def run(*arguments, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        return subprocess.run([*PODLEDGER, *arguments], cwd=tmp_path, text=True, **options)

    return run


@pytest.mark.parametrize(
    ("files", "flags", "status", "message"),
    [
        ({"config": 'users: [{user: {token: "hunter2'}, [], 2, "config:1: not valid YAML"),
        ({}, ["--set", "kafka.sasl.password:hunter2="], 2, "did you mean kafka.sasl.password?"),
        ({}, ["--config", "\x1b[2Jgone"], 2, r"\x1b[2Jgone: no such file"),
        ({}, ["--state", "~no-such-user/state"], 2, "no such home folder"),
        ({"state": ""}, [], 1, "is not a directory"),
        ({"state/ledger.db": "scribble" * 1000}, [], 1, "is corrupt"),
    ],
)
def test_one_line_says_what_is_wrong(podledger, tmp_path, files, flags, status, message):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)

    ended = podledger(*RUN, *flags)

    [line] = ended.stderr.splitlines()
    assert (ended.returncode, ended.stdout) == (status, "")
    assert message in line
    assert "hunter2" not in line


def test_a_state_folder_that_takes_no_more_bytes(podledger):
    ended = podledger(*RUN, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0)))

    [line] = ended.stderr.splitlines()
    assert ended.returncode == 1
    assert "the state folder state is full" in line


def test_the_version(podledger):
    assert podledger("--version").stdout == f"podledger {version('podledger')}\n"


def test_a_closed_pipe_is_met_quietly(podledger):
    reading, writing = os.pipe()
    os.close(reading)
    buffered = {name: text for name, text in os.environ.items() if name != "PYTHONUNBUFFERED"}

    ended = podledger("--version", stdout=writing, env=buffered)

    os.close(writing)
    assert (ended.returncode, ended.stderr) == (1, "")


def test_ctrl_c_is_met_quietly():
    with subprocess.Popen(
        [*PODLEDGER, "lint", "-"],
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.stdin.write(b"\n" * 2**19)  # more than a pipe holds, so it has begun to read
        process.stdin.flush()
        process.send_signal(signal.SIGINT)

        assert (process.communicate()[1], process.returncode) == (b"", 130)


def test_a_corrupt_row_of_the_only_cluster_ends_the_run(podledger, tmp_path):
    (tmp_path / "state").mkdir()
    with closing(Ledger(tmp_path / "state" / "ledger.db", read_only=False)) as ledger:
        ledger.commit("test", -1, Output(rows={RowKey("test", "cluster", "self"): b"scribble"}))

    ended = podledger(*RUN)

    assert ended.returncode == 1
    assert "row cluster/self cannot be read" in ended.stderr.splitlines()[-1]
    assert "move ledger.db away" in ended.stderr.splitlines()[-1]
