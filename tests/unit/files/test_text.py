import codecs
import gzip
import io
import shutil
import sys

import pytest

from podledger.errors import BadInput
from podledger.files.text import MIB, open_utf8, read_text

TEXT = "name: caf\u00e9 \U0001f680\nnext: 2\n"
ENCODINGS = ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]


@pytest.fixture
def saved(tmp_path):
    def save(data):
        (tmp_path / "input").write_bytes(data)
        return tmp_path / "input"

    return save


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ENCODINGS)
def test_every_way_of_saving_gives_the_same_text(saved, encoding, line_end, pack):
    data = ("\ufeff" + TEXT.replace("\n", line_end)).encode(encoding)
    assert read_text(saved(pack(data)), MIB) == TEXT


def test_characters_survive_the_edges_of_chunks(saved):
    text = "\U0001f680" * 200_000
    assert read_text(saved(text.encode("utf-16")), MIB) == text


def test_a_mark_split_over_gzip_members_is_found(saved):
    members = [gzip.compress(bytes([byte])) for byte in codecs.BOM_UTF8 + b"ab"]
    assert read_text(saved(b"".join(members)), MIB) == "ab"


def test_standard_input_is_read_and_left_open(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(TEXT.encode()))))
    assert read_text("-", MIB) == TEXT
    assert not sys.stdin.closed


def test_an_empty_file_is_empty_text(saved):
    assert read_text(saved(b""), MIB) == ""


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"\x7fELF\x02\x01\x01\0\0", "input: is binary"),
        (b"a: 1\nb: caf\xe9\n", "input:2: is not UTF-8"),
        (b"x" * 101, "input: is larger than the limit of 100 bytes"),
        (gzip.compress(b"x" * 101), "input: is larger than the limit of 100 bytes"),
        (gzip.compress(b"some text")[:-9], "input: the gzip data is cut off"),
        (gzip.compress(b"some text")[:-8] + bytes(8), "input: the gzip data is damaged"),
        ("text".encode("utf-16")[:-1], "input: starts as UTF-16 but is cut off"),
    ],
    ids=["binary", "latin-1", "large", "large-gzip", "cut-gzip", "bad-gzip", "cut-utf-16"],
)
def test_faults_name_the_file_and_the_cause(saved, data, message):
    with pytest.raises(BadInput, match=message):
        read_text(saved(data), 100)


def test_paths_that_are_not_readable_files(tmp_path):
    (tmp_path / "loop").symlink_to(tmp_path / "loop")
    for name, cause in [("gone", "no such file"), (".", "is a folder"), ("loop", "cannot be read")]:
        with pytest.raises(BadInput, match=cause):
            read_text(tmp_path / name, MIB)


def test_lines_before_a_cut_are_delivered(saved):
    whole = gzip.compress(b"".join(b"line %d\n" % number for number in range(10_000)))
    lines = []
    with pytest.raises(BadInput, match="cut off"), open_utf8(saved(whole[:-20])) as stream:
        lines.extend(stream)
    assert len(lines) > 9_900


def test_a_decompression_bomb_is_refused(saved):
    path = saved(gzip.compress(b"x" * MIB) * 200)
    with pytest.raises(BadInput, match="limit of 500 times"), open_utf8(path) as stream:
        while stream.read(MIB):
            pass


def test_progress_adds_up_to_the_stored_size(saved):
    path, steps = saved(gzip.compress(TEXT.encode() * 1000)), []
    with open_utf8(path, steps.append) as stream:
        stream.read()
    assert sum(steps) == path.stat().st_size


@pytest.mark.parametrize("packing", ["zip", "tar", "gztar", "bztar", "xztar"])
def test_other_packings_are_named(tmp_path, packing):
    (tmp_path / "logs").mkdir()
    archive = shutil.make_archive(tmp_path / "bundle", packing, tmp_path, "logs")
    with pytest.raises(BadInput, match=r"(zip|tar|bzip2|xz)( archive)?; unpack it first"):
        read_text(archive, 100)
