"""Puts what podledger did into the words of a transcript."""

import re
from collections import Counter

from podledger.model.names import NEXT_ATTEMPT
from podledger.model.times import parse_time_ms
from tests.simulation.job_validation import uncounted
from tests.simulation.server import START_MS, owner_of, uid_of

ROUTINE_EVENTS = ("SuccessfulCreate", "SuccessfulDelete", "BackingOff", "Completed")
COUNTS = ("active", "ready", "terminating", "succeeded", "failed")
TIME = re.compile(r"\d{4}-\d\d-\d\dT[\d:]{8}Z")


def _seconds(at_ms):
    return f"t={(at_ms - START_MS) / 1000:g}"


class Report:
    def __init__(self, world):
        self._world, self._lines, self._statuses = world, [], {}
        self._short, self._pods_of = {}, Counter()  # short names, by name and by UID
        self.uids, self.shown, self.step_at_ms = {}, set(), START_MS
        world.listeners.append(lambda what, *news: getattr(self, f"_{what}", _ignore)(*news))
        world.server.listeners.append(self._changed)

    @property
    def now(self):
        return _seconds(self._world.now_ms)

    def full_name(self, pod):
        return next(name for name, short in self._short.items() if short == pod)

    def take(self):
        self.flush_status()
        lines, self._lines = self._lines, []
        return lines

    def flush_status(self):
        self._lines += self._statuses.values()
        self._statuses = {}

    def say(self, text, *, names=True):
        prefix = "" if self._world.now_ms == self.step_at_ms else f"{self.now} "
        self._lines.append(prefix + (self._shorten(text) if names else text))

    def _shorten(self, text):
        text = TIME.sub(lambda found: _seconds(parse_time_ms(found[0])), text)
        return re.sub(r"[\w-]+", lambda word: self._short.get(word[0], word[0]), text)

    def _name(self, job_name, pod_name):
        if pod_name not in self._short:
            self._pods_of[job_name] += 1
            self._short[pod_name] = f"{job_name}#{self._pods_of[job_name]}"

    def _changed(self, change):
        if change.kind == "Pod" and change.before is None:
            name, uid = change.after["metadata"]["name"], uid_of(change.after)
            self._short[uid] = self._short.get(name, name)
            self.uids[self._short[uid]] = uid
        elif change.kind == "Job" and change.actor.name == "podledger":
            job = change.after
            line = self._shorten(f"{job['metadata']['name']}: {self._status(job)}")
            if "writes" in self.shown:
                self.say(line)
            else:
                self._statuses[uid_of(job)] = line

    def _status(self, job):
        status = job["status"]
        words = [f"{name}={status[name]}" for name in COUNTS if status.get(name)]
        for name in ("completedIndexes", "failedIndexes"):
            words += [f'{name}="{status[name]}"'] if name in status else []
        for which in ("succeeded", "failed"):
            if uids := uncounted(job, which):
                words.append(f"uncounted.{which}={','.join(sorted(map(self._short.get, uids)))}")
        words += [
            f"{each['type']}({each['reason']})" if each["status"] == "True" else each["reason"]
            for each in status["conditions"]
        ]
        if "times" in self.shown:
            words += [f"{k}:{status[k]}" for k in ("startTime", "completionTime") if k in status]
        if "events" in self.shown and NEXT_ATTEMPT in job["metadata"]["annotations"]:
            words.append(f"| next-attempt: {job['metadata']['annotations'][NEXT_ATTEMPT]}")
        return " ".join(words) or "no pods"

    def _message(self, message):
        if message.type == "command" and message.action.type == "create_pod":
            self._name(message.subject.name, message.action.name)
        elif message.type == "notice":
            if "events" in self.shown or (message.warning and message.reason not in ROUTINE_EVENTS):
                kind = "Warning" if message.warning else "Normal"
                self.say(f"event {kind} {message.reason}: {message.message}")
        elif message.type in ("resync", "reject"):
            self.say(f"{message.type} {message.epoch}: {message.why}")

    def _sent(self, command, result):
        action, refusal = command.action, f": {result.refusal}" if result.refusal else ""
        if action.type == "create_pod":
            fields = {
                "index": action.index,
                "failures": action.index_failures or None,
                "ignored": action.index_ignored_failures or None,
                "avoiding": ",".join(action.avoid_nodes) or None,
            }
            details = "".join(f" {k}={value}" for k, value in fields.items() if value is not None)
            self.say(f"create {action.name}{details}{refusal}")
        elif action.type == "change_pod":
            pod = self._world.server.last_state[action.pod.uid]
            job_is_gone = owner_of(pod) not in self._world.server.objects
            if action.change != "release" or "writes" in self.shown or refusal or job_is_gone:
                self.say(f"{action.change} {action.pod.name}{refusal}")
        elif action.type == "read_job":
            self.say(f"read job {command.subject.name}{refusal}")
        elif refusal:
            self.say(f"write status of {command.subject.name}{refusal}")

    def _decision(self, decision):
        name, facts = decision.subject.name, decision.facts
        if decision.action == "wait" and "events" not in self.shown:
            self.say(f"wait: {decision.message}")
        elif decision.action in ("fail", "complete", "withdraw", "refund", "set-aside"):
            self.say(f"{decision.action} {name}: {decision.message}")
        elif decision.action == "count" and "counts" in self.shown:
            self.say(
                f"count {name}: {decision.message}" + ", some unknown" * bool(facts["unknown"])
            )


def _ignore(*news):
    pass
