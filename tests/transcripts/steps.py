"""The steps that a transcript may take."""

import shlex

import yaml

from podledger.model.events import SyncStarted, Tick
from podledger.model.policy import Policy
from podledger.model.times import format_time
from tests.simulation import suspects
from tests.simulation import workloads as w
from tests.simulation.server import START_MS, Refused, drop_finalizer, uid_of
from tests.simulation.weather import Calm
from tests.simulation.world import World
from tests.transcripts.report import Report

SETTLED_MS = 900  # longer than the pause between status writes, shorter than any retry


def time_of(seconds):
    return format_time(START_MS + seconds * 1000)


class Script:
    def __init__(self):
        self.world = World(suspects.KINDS, Calm())
        self.server, self.report = self.world.server, Report(self.world)
        self._kubelet, self._quota = w.Kubelet(self.server), w.Quota(self.server)
        self._automatic, self._numbers, self._node = True, {}, "node-a"
        self.server.listeners.append(self._play_kubelet)
        self.world.connect()
        self.world.run_until(START_MS)
        self.report.take()

    def run(self, line):
        """Returns what followed from one line."""
        if line.startswith("t="):
            time, _, line = line.partition(" ")
            at_ms = START_MS + round(float(time[2:]) * 1000)
            assert at_ms >= self.world.now_ms, f"{time} has passed: it is {self.report.now}"
            self.world.run_until(at_ms - 1)
            self.report.flush_status()
            self.report.step_at_ms = at_ms
            self.world.run_until(at_ms)
        self.report.step_at_ms = self.world.now_ms
        for action in line.split(";"):
            self._do(shlex.split(action))
        self._settle()
        return self.report.take()

    def _do(self, words):
        if words and "#" in words[0]:
            words[:2] = words[1], words[0]
        pairs = (word.split("=", 1) for word in words if "=" in word)
        options = {k: text if k[0] == "@" else yaml.safe_load(text) for k, text in pairs}
        verb, *arguments = [word for word in words if "=" not in word] or ["tick"]
        getattr(self, verb)(*arguments, **options)

    def _settle(self):
        world = self.world
        world.run_until(world.now_ms)
        while world.connector and (timers := self._engine.context.timers).earliest_ms:
            if not 0 < timers.earliest_ms - world.now_ms < SETTLED_MS or not self._gathering():
                break
            world.run_until(timers.earliest_ms)

    def _gathering(self):
        rows = self._engine.deciders["jobs"].tables.jobs.rows.values()
        return any(row.status_due_at_ms for row in rows)

    @property
    def _engine(self):
        return self.world.ledger.fleet.engines["test"]

    def _play_kubelet(self, change):
        pod = change.after
        if not (self._automatic and change.kind == "Pod" and pod):
            return
        if change.before is None:
            self.world.after(0, lambda: self._kubelet.start(uid_of(pod), node=self._node))
        elif w.is_deleted(pod) and not w.is_deleted(change.before):
            self.world.after(0, lambda: self._kubelet.finish_deletion(uid_of(pod)))

    def _uid(self, name):
        return self.report.uids.get(name) or self.server.names["Job", w.NAMESPACE, name]

    # Jobs

    def job(self, name, **fields):
        uid = f"{name}-{len(self.server.history)}"
        self.server.create(w.new_job(name, uid, _take_annotations(fields), **fields))

    def edit(self, name, **fields):
        def edit(job):
            job["metadata"]["annotations"].update(_take_annotations(fields))
            job["spec"].update(fields)

        self.server.update(self._uid(name), edit)

    def status(self, name, **fields):
        """Somebody else's write. A null clears the field."""

        def edit(obj):
            obj["status"] = {k: v for k, v in (obj["status"] | fields).items() if v is not None}

        self.server.update(self._uid(name), edit)

    def delete(self, name, propagation="Background", grace=None):
        self.server.delete(self._uid(name), propagation=propagation, grace_s=grace)

    # Pods

    def runs(self, pod, **options):
        self._kubelet.start(self._uid(pod), **options)

    def succeeds(self, pod):
        self._kubelet.end(self._uid(pod), 0)

    def fails(self, pod, exit=1):
        self._kubelet.end(self._uid(pod), exit)

    def restarts(self, pod, **options):
        self._kubelet.restart(self._uid(pod), **options)

    def stops(self, pod, exit=137):
        self._kubelet.finish_deletion(self._uid(pod), exit)

    def ends(self, pod, phase="Failed", unready=None, **containers):
        """Each container is `running`, or `[exit code, seconds]`."""

        def edit(pod):
            pod["status"]["phase"] = phase
            if unready is not None:
                w.set_condition(pod, "Ready", "False", time_of(unready))
            for name, state in containers.items():
                w.container_status(pod, name)
                if state != "running":
                    w.terminate(pod, name, state[0], time_of(state[1]))

        self._kubelet.edit(self._uid(pod), edit)

    def evict(self, pod, **options):
        self._kubelet.evict(self._uid(pod), **options)

    def relabel(self, pod):
        self.server.update(self._uid(pod), lambda pod: pod["metadata"]["labels"].clear())

    def strip(self, pod):
        self.server.update(self._uid(pod), lambda pod: drop_finalizer(pod, w.FINALIZER))

    def stray(self, name, of, index=None, owned=False):
        """A pod from the Job's template that podledger did not make."""
        notes = {} if index is None else {w.INDEX: str(index)}
        self.server.create(w.new_pod(self.server.get(self._uid(of)), name, notes, owned=owned))

    def squat(self, pod, of):
        """Another Job's pod takes the name that this pod was to have."""
        self.stray(self.report.full_name(pod), of, owned=True)

    def describe(self, name):
        metadata = self.server.get(self._uid(name))["metadata"]
        self.report.say(f"{metadata['name']} {metadata['annotations']}", names=False)

    # The cluster

    def tick(self):
        pass

    def kubelet(self, switch):
        self._automatic = switch == "on"

    def place(self, node):
        """New pods start on this node from now on."""
        self._node = node

    def suspect(self, node):
        suspects.add_node(self.server, node, suspect=True)

    def quota(self, pods):
        self._quota.pods = pods

    def refuse(self, verb=None, kind=None, reason="Denied"):
        """Admission refuses this from now on. With no words, it refuses nothing."""

        def admit(*request):
            if (request[0], request[1]["kind"]) == (verb, kind):
                raise Refused(reason, "refused by admission")

        self.server.admission[1:] = [admit]

    def downgrade(self):
        """The API server refuses a new startTime on resume, as before November 2025."""

        def admit(verb, obj):
            if (verb, obj["kind"]) == ("update", "Job") and not obj["spec"].get("suspend"):
                old = self.server.get(uid_of(obj))["status"].get("startTime")
                if old not in (None, obj["status"].get("startTime")):
                    raise Refused("Denied", "startTime cannot be changed")

        self.server.admission.append(admit)

    def stall(self, kind):
        self.world.weather.stalled.add(kind)

    def unstall(self, kind):
        self.world.weather.stalled.remove(kind)
        self.world.connector.watch(kind, len(self.server.history))

    def next(self, action, fate):
        self.world.weather.fates.append((action, fate))

    # podledger

    def restart(self):
        self.world.ledger.restart()
        self.world.connect()

    def resync(self):
        self.world.connect()

    def stop(self):
        self.world.disconnect()

    def start(self, read_only=False, **jobs):
        self.world.read_only, self.world.policy = read_only, Policy(jobs=jobs)
        self.restart()

    def lose(self, what):
        if what == "ledger":
            self.world.replace_ledger()
            self.world.connect()
        else:
            self.world.connector.skip_a_number()

    def connector(self, epoch, sender="b", **fields):
        """Another connector's first event."""
        self._numbers[epoch] = 0
        self._other(epoch, SyncStarted(policy=Policy(), sender=sender, **fields))

    def hear(self, epoch):
        """Another connector's next event."""
        self._numbers[epoch] = self._numbers.get(epoch, 0) + 1
        self._other(epoch, Tick())

    def _other(self, epoch, event):
        event.epoch, event.number, event.at_ms = epoch, self._numbers[epoch], self.world.now_ms
        self.world.append(event)

    def show(self, what):
        self.report.shown.add(what)


def _take_annotations(fields):
    return {f"podledger.io/{key[1:]}": fields.pop(key) for key in list(fields) if key[0] == "@"}
