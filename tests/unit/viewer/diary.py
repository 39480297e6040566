"""Writes decisions as the deciders do, so that a test can state a history in a few lines."""

from podledger.model.decisions import Decision
from podledger.model.times import parse_time_ms
from podledger.model.views import Ref
from podledger.viewer.store import History

DAY = "2026-03-01"
TRACE_ID = "4bf92f3577b34da6a3ce929d0e0e4736"
TRACE = f"00-{TRACE_ID}-00f067aa0ba902b7-01"


def ms(clock):
    return clock if isinstance(clock, int) else parse_time_ms(f"{DAY}T{clock}Z")


def ref(name, kind="Job", namespace="ml", uid=None):
    return Ref(kind, namespace, name, uid or f"uid-{namespace}-{name}")


class Diary:
    def __init__(self):
        self.decisions = []
        self._event = 0
        self._pods = {}

    def say(self, at, subject, topic, reason, message="", trace=None, **facts):
        decider, action = topic.split("/")
        self._event += 1
        self.decisions.append(
            Decision(
                at_ms=ms(at),
                decider=decider,
                subject=subject,
                action=action,
                reason=reason,
                message=message or f"{action} {reason}",
                facts=facts,
                epoch="e",
                event=self._event,
                trace=trace,
            )
        )

    def job(self, at, name, completions=1, **place):
        job = ref(name, **place)
        self.say(at, job, "jobs/track", "Managed", created_at_ms=ms(at), completions=completions)
        return job

    def start(self, at, owner, pod, node=None, **facts):
        uid = facts.pop("pod_uid", f"uid-{pod}")
        facts = {"pod": pod, "pod_uid": uid, "node": node, "created_at_ms": ms(at), **facts}
        self._pods[pod] = owner, facts
        self.say(at, owner, "attempts/start", "Created", **facts)

    def place(self, at, pod, node):
        owner, facts = self._pods[pod]
        facts["node"] = node
        self.say(at, owner, "attempts/place", "Scheduled", **facts)

    def end(self, at, pod, outcome, exit_code=None, **more):
        owner, facts = self._pods.pop(pod)
        ending = {"started_at_ms": facts["created_at_ms"], "finished_at_ms": ms(at)}
        if exit_code is not None:
            ending |= {"container": "main", "exit_code": exit_code}
        if facts.get("gpus"):
            ending["gpu_hours"] = facts["gpus"] * (ms(at) - facts["created_at_ms"]) / 3_600_000
        self.say(at, owner, "attempts/end", outcome, **{**facts, **ending, **more})

    def node(self, at, name, condition, status, reason=None, uid=None, **facts):
        node = ref(name, "Node", "", uid)
        facts |= {"condition": condition, "status": status, "changed_at_ms": ms(at)}
        self.say(at, node, "attempts/node-condition", reason or condition, **facts)

    def save(self, folder, cluster="east"):
        with History(folder) as history:
            history.add(cluster, self.decisions)
        return folder


def lost_training_run(pods=32):
    """A node is drained under worker 17, and the other workers crash within seconds."""
    diary, run = Diary(), ref("llama", "PyTorchJob")
    for rank in range(pods):
        diary.start(
            "00:14:00", run, f"llama-{rank}", f"gpu-{rank}", index=rank, role="worker", gpus=8
        )
    diary.node("02:13:50", "gpu-17", "Cordoned", "True", actor="alice")
    diary.end("02:14:00", "llama-3", "Failed", 1, exit_reason="Error")
    eviction = {"disruption": "EvictionByEvictionAPI", "disrupted_by": "alice", "trace": TRACE}
    diary.end("02:14:00", "llama-17", "Disrupted", 143, **eviction)
    for rank in sorted(set(range(pods)) - {3, 17}):
        diary.end("02:14:09", f"llama-{rank}", "Failed", 1, exit_reason="Error")
    diary.node("02:15:10", "gpu-17", "Ready", "Unknown", "NodeStatusUnknown")
    return diary


def retried_job():
    diary = Diary()
    job = diary.job("01:00:00", "nightly", namespace="etl")
    diary.say("01:00:00", job, "findings/advise", "NoDisruptionPolicy", "Evictions use retries")
    diary.start("01:00:00", job, "nightly-a")
    diary.place("01:00:02", "nightly-a", "node-a")
    diary.node("01:04:00", "node-a", "MemoryPressure", "True", "KubeletHasInsufficientMemory")
    diary.end("01:05:00", "nightly-a", "Failed", 137, exit_reason="OOMKilled")
    cause, due = "pod nightly-a exited with code 137", ms("01:05:10")
    diary.say("01:05:00", job, "jobs/note-failure", "Count", cause, pod="nightly-a", due_at_ms=due)
    diary.say("01:05:00", job, "jobs/count", "PodsEnded", succeeded=0, failed=1, unknown=0)
    why = f"Next attempt at {DAY}T01:05:10Z: {cause}; backoff 10s after 1 failure in a row"
    diary.say("01:05:00", job, "jobs/wait", "Backoff", why, until_ms=due)
    diary.say("01:05:10", job, "jobs/proceed", "Backoff")
    diary.start("01:05:10", job, "nightly-b", "node-b")
    diary.node("01:20:00", "node-a", "MemoryPressure", "False", "KubeletHasSufficientMemory")
    diary.end("01:30:00", "nightly-b", "Failed", 2)
    diary.say("01:30:00", job, "jobs/count", "PodsEnded", succeeded=0, failed=2, unknown=0)
    limit = "Job has reached the specified backoff limit"
    facts = {"succeeded": 0, "failed": 2, "active": 0, "backoff_limit": 1, "deadline_at_ms": None}
    diary.say("01:30:00", job, "jobs/fail", "BackoffLimitExceeded", limit, **facts)
    diary.say("03:00:00", job, "jobs/note-deletion", "Gone")
    return diary
