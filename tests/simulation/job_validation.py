"""What Kubernetes 1.34 refuses in an update of a Job's status."""

import re

COUNTERS = ("active", "ready", "terminating", "succeeded", "failed")
FOR_GOOD = ("Complete", "Failed", "FailureTarget", "SuccessCriteriaMet")


def has(job, kind, value="True"):
    conditions = job.get("status", {}).get("conditions", ())
    return next((c for c in conditions if (c["type"], c["status"]) == (kind, value)), None)


def is_finished(job):
    return bool(has(job, "Complete") or has(job, "Failed"))


def uncounted(job, which):
    return job.get("status", {}).get("uncountedTerminatedPods", {}).get(which, [])


def indexes_in(text):
    found = []
    for part in text.split(",") if text else ():
        first, _, last = part.partition("-")
        found += range(int(first), int(last or first) + 1)
    return found


def _counters(old, new):
    was, now, spec = old["status"], new["status"], new["spec"]
    yield from (f"{name} is negative" for name in COUNTERS if now.get(name, 0) < 0)
    if now.get("ready", 0) > now.get("active", 0):
        yield "ready is above active"
    if now.get("failed", 0) < was.get("failed", 0):
        yield "failed decreases"
    elastic = spec.get("completionMode") == "Indexed" and spec["completions"] == spec["parallelism"]
    if now.get("succeeded", 0) < was.get("succeeded", 0) and not elastic:
        yield "succeeded decreases"
    uids = uncounted(new, "succeeded") + uncounted(new, "failed")
    if "" in uids or len(set(uids)) < len(uids):
        yield "an uncounted UID is empty or repeated"


def _finished(old, new):
    now, spec = new["status"], new["spec"]
    if not is_finished(new):
        return
    if now.get("active") or now.get("terminating"):
        yield "a finished Job has live pods"
    if uncounted(new, "succeeded") or uncounted(new, "failed"):
        yield "a finished Job has uncounted pods"
    if not now.get("startTime") and not (spec.get("suspend") and spec.get("completions") == 0):
        yield "a finished Job has no startTime"


def _conditions(old, new):
    yield from (f"{kind} is undone" for kind in FOR_GOOD if has(old, kind) and not has(new, kind))
    complete, failed, target, met = (has(new, kind) for kind in FOR_GOOD)
    if complete and not (met and new["status"].get("completionTime")):
        yield "Complete lacks SuccessCriteriaMet or completionTime"
    if failed and not target:
        yield "Failed lacks FailureTarget"
    if (complete or met) and (failed or target):
        yield "both success and failure"
    if met and has(old, "Complete") and not has(old, "SuccessCriteriaMet"):
        yield "SuccessCriteriaMet comes after Complete"


def _times(old, new):
    was, now = old["status"], new["status"]
    end = now.get("completionTime")
    if end and (not has(new, "Complete") or end < now.get("startTime", "")):
        yield "completionTime without Complete, or before startTime"
    if was.get("completionTime") not in (None, end):
        yield "completionTime changes"
    resumes = has(old, "Suspended") and has(new, "Suspended", "False")
    moves = was.get("startTime") not in (None, now.get("startTime"))
    if moves and not (new["spec"].get("suspend") or resumes):
        yield "startTime changes"


def _indexes(old, new):
    now, spec = new["status"], new["spec"]
    for name in ("completedIndexes", "failedIndexes"):
        text = now.get(name)
        if not text or text == old["status"].get(name):
            continue
        if not re.fullmatch(r"\d+(-\d+)?(,\d+(-\d+)?)*", text):
            yield f"{name} is malformed"
            return
        found = indexes_in(text)
        backwards = any(int(a) >= int(b) for a, b in re.findall(r"(\d+)-(\d+)", text))
        if backwards or found != sorted(set(found)) or found[-1] >= spec.get("completions", 0):
            yield f"{name} is out of order or range"
    if now.get("completedIndexes") and spec.get("completionMode") != "Indexed":
        yield "completedIndexes on a Job that is not Indexed"
    if "failedIndexes" in now and "backoffLimitPerIndex" not in spec:
        yield "failedIndexes without backoffLimitPerIndex"
    if {*indexes_in(now.get("failedIndexes"))} & {*indexes_in(now.get("completedIndexes"))}:
        yield "an index has both completed and failed"


def problems(old, new):
    if old["status"] != new["status"]:
        for rule in (_counters, _finished, _conditions, _times, _indexes):
            yield from rule(old, new)
