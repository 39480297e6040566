import re

from podledger.model.pod_names import generate_name, pod_name


def test_a_name_has_the_stock_shape():
    assert re.fullmatch("etl-[bcdfghjklmnpqrstvwxz2456789]{5}", pod_name("etl", "uid", None, 1))
    assert re.fullmatch("etl-7-[a-z0-9]{5}", pod_name("etl", "uid", 7, 1))


def test_a_long_name_is_cut_and_keeps_its_index():
    assert generate_name("a" * 63, 12345) == "a" * 51 + "-12345-"
    assert len(pod_name("a" * 63, "uid", 12345, 1)) == len(pod_name("a" * 63, "uid", None, 1)) == 63


def test_serials_never_share_a_name():
    for uid in ("one", "two", "three"):
        assert len({pod_name("a", uid, None, serial) for serial in range(20_000)}) == 20_000


def test_a_job_made_again_gets_other_names():
    assert pod_name("a", "one", None, 1) != pod_name("a", "two", None, 1)


def test_names_are_the_same_in_every_release():
    """An upgrade repeats the creates of the version before it."""
    assert pod_name("a", "uid", None, 1) == "a-5f6jh"
