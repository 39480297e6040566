import pytest

from tests.unit.viewer.diary import DAY, Diary, ref

NO_ROOM = "0/2 nodes are available: 2 Insufficient cpu. Nearest miss: node b lacks 500m cpu."
POD = ref("trainer", "Pod", uid="uid-trainer")
PENDING = f"""\
Pod trainer in namespace ml, cluster east

Placement
  It is Pending, since {DAY}T01:00:00Z.
  As of {DAY}T01:05:00Z: {NO_ROOM}
"""


@pytest.fixture
def diary():
    diary = Diary()
    diary.say("01:00:00", POD, "placement/wait", "NoRoom", "0/0 nodes are available.")
    diary.say("01:05:00", POD, "placement/wait", "NoRoom", NO_ROOM)
    return diary


def bind(diary, at="01:10:00"):
    diary.say(at, POD, "placement/bind", "Fits", node="b")


def test_a_pod_that_is_no_attempt_says_why_it_is_pending(ask, diary, tmp_path):
    diary.save(tmp_path)
    assert ask("explain pod/trainer") == (0, PENDING, "")
    assert "did you mean pod/trainer?" in ask("explain pod/traner").err


def test_an_attempt_is_one_pod_with_both_stories(ask, diary, tmp_path):
    diary.start("01:00:00", diary.job("00:59:00", "train"), "trainer")
    bind(diary)
    diary.place("01:10:00", "trainer", "b")
    diary.save(tmp_path)
    story = ask("explain pod/trainer -o json").json
    assert story["attempt"]["owner"]["name"] == "train"
    assert story["namesakes"]["total"] == 0
    assert not story["placement"]["pending"]
    assert f"placed it on node b at {DAY}T01:10:00Z" in ask("explain pod/trainer").out
    assert "It is Pending" in ask(f"explain pod/trainer --at {DAY}T01:09:00Z").out


def test_a_refused_binding_is_no_placement_until_it_is_accepted(ask, diary, tmp_path):
    bind(diary)
    diary.say("01:11:00", POD, "placement/wait", "BindingRefused")
    diary.say("01:12:00", POD, "placement/proceed", "BindingRefused")
    diary.save(tmp_path)
    then = ask(f"explain pod/trainer --at {DAY}T01:11:30Z -o json").json["placement"]
    assert (then["pending"], then["binding"]) == (True, None)
    assert "placed it on node b" in ask("explain pod/trainer").out


def test_a_deleted_pod_is_no_longer_pending_and_its_namesake_is_another(ask, diary, tmp_path):
    diary.say("01:06:00", POD, "placement/note-deletion", "Gone")
    diary.say("02:00:00", ref("trainer", "Pod", uid="second"), "placement/bind", "Fits", node="c")
    diary.save(tmp_path)
    old = ask(f"explain pod/trainer --at {DAY}T01:30:00Z").out
    assert "Pending" not in old
    assert f"The last reason: {NO_ROOM}\n  It was deleted at {DAY}T01:06:00Z." in old
    new = ask("explain pod/trainer").out
    assert "node c" in new
    assert "waited" not in new


def test_preemption_is_told_from_both_sides(ask, diary, tmp_path):
    victim = ref("low", "Pod")
    diary.say("01:06:00", victim, "placement/preempt", "Preempted", "Preempted by pod ml/trainer")
    diary.say("01:06:00", POD, "placement/nominate", "Preempting", "Preempt ml/low on node b")
    diary.say("01:06:01", victim, "placement/spare", "EvictionRefused", "a webhook said no")
    diary.save(tmp_path)
    assert "Preempt ml/low on node b." in ask("explain pod/trainer").out
    assert ask("explain pod/low").out.splitlines()[2:] == [
        "Preemption",
        f"  {DAY}T01:06:00Z Preempted by pod ml/trainer.",
        f"  {DAY}T01:06:01Z It was spared, because the API server refused to remove it: "
        "a webhook said no.",
    ]


@pytest.mark.parametrize("kind", ["PodGroup", "GodelPodGroup"])
def test_a_gang_is_found_in_either_spelling(ask, tmp_path, kind):
    diary, gang = Diary(), ref("gang", kind)
    diary.say("01:00:00", gang, "placement/wait", "NoRoomForGang", "Only 3 would fit")
    diary.say("01:01:00", gang, "placement/reserve", "Starving", "Keep room for 4 pods")
    diary.say("01:02:00", gang, "placement/bind", "Fits", nodes=2)
    diary.save(tmp_path)
    then = ask(f"explain podgroups/gang --at {DAY}T01:01:30Z").out
    assert all(each in then for each in ("It waits", "Only 3 would fit.", "Keep room for 4 pods"))
    now = ask("explain pg/gang").out
    assert "placed it on 2 node(s)" in now
    assert "It waits" not in now
