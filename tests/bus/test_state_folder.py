import os
import resource
import subprocess
import sys

import pytest

from podledger.errors import Failure
from podledger.state_folder import StateFolder

NOBODY = 65534
HOLD = (
    "import sys; from podledger.state_folder import StateFolder\n"
    "with StateFolder(sys.argv[1]) as folder: print(folder.identity, flush=True); input()"
)


def test_a_second_process_is_refused_until_the_first_is_killed(tmp_path):
    path = tmp_path / "new" / "state"
    command = [sys.executable, "-c", HOLD, path]
    with subprocess.Popen(command, stdin=-1, stdout=-1, text=True) as holder:
        identity = holder.stdout.readline().strip()
        with pytest.raises(Failure, match=f"in use by process {holder.pid}"), StateFolder(path):
            pass
        holder.kill()
    with StateFolder(path) as folder, StateFolder(tmp_path / "other") as other:
        assert folder.identity == identity != other.identity
    assert path.stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize("name", ["file", "file/below"])
def test_a_file_is_not_a_folder(tmp_path, name):
    (tmp_path / "file").touch()
    with pytest.raises(Failure, match="is not a directory"), StateFolder(tmp_path / name):
        pass


def test_a_corrupt_identity_is_named_and_the_lock_let_go(tmp_path):
    (tmp_path / "identity").write_bytes(b"\xff\0")
    with pytest.raises(Failure, match="identity is corrupt"), StateFolder(tmp_path):
        pass
    (tmp_path / "identity").unlink()
    with StateFolder(tmp_path) as folder:
        assert folder.identity


def test_a_full_folder_is_left_without_half_an_identity(tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10, limits[1]))
    try:
        with pytest.raises(Failure, match="is full"), StateFolder(tmp_path):
            pass
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [file.name for file in tmp_path.iterdir()] == ["lock"]


def test_an_unwritable_folder_is_named(tmp_path):
    (tmp_path / "state").mkdir(mode=0o500)
    user = os.geteuid()
    os.seteuid(user or NOBODY)  # root may write anywhere
    try:
        with pytest.raises(Failure, match="is not writable"), StateFolder(tmp_path / "state"):
            pass
    finally:
        os.seteuid(user)
