"""Puts what podledger did about maintenance into the words of a transcript."""

from tests.simulation.maintenance import cluster as c
from tests.transcripts.report import Report

TOLD = ("give-back", "halt", "resume", "collect", "repair", "set-aside")


class MaintenanceReport(Report):
    def _changed(self, change):
        if change.kind in ("Job", "Pod"):
            super()._changed(change)
        elif change.actor.name == "podledger" and change.kind == "Node":
            self._node_changed(change.before, change.after)
        elif change.actor.name == "podledger" and change.kind == c.REQUEST:
            self._request_changed(change.before, change.after)

    def _node_changed(self, before, node):
        name = c.name_of(node)
        if c.is_cordoned(node) != c.is_cordoned(before):
            self.say(f"{'cordon' if c.is_cordoned(node) else 'uncordon'} {name}")
        elif node["spec"] != before["spec"]:
            self.say(f"{'taint' if node['spec']['taints'] else 'untaint'} {name}")

    def _request_changed(self, before, request):
        name = c.name_of(before)
        if request is None:
            self.say(f"{name} is gone")
        elif (phase := c.phase_of(request)) != c.phase_of(before):
            is_news = c.is_started(before) and phase in ("Pending", "Ready", "RequestorFailed")
            if is_news or "phases" in self.shown:
                self.say(f"{name}: {phase}")

    def _message(self, message):
        is_ours = getattr(message, "decider", None) == "maintenance"
        if is_ours and message.type == "command" and "commands" in self.shown:
            self.say(f"command {message.action.type}")
        elif is_ours and message.type == "notice":
            if message.warning:
                self.say(f"{message.subject.name}: Warning {message.reason}")
        else:
            super()._message(message)

    def _sent(self, command, result):
        if command.decider != "maintenance":
            super()._sent(command, result)
        elif command.action.type == "evict_pod" and result.outcome == "done":
            self.say(f"evict {command.action.pod.name}")

    def _decision(self, decision):
        name, action = decision.subject.name, decision.action
        if decision.decider != "maintenance":
            super()._decision(decision)
        elif action == "admit":
            points = " ".join(f"{key}={value}" for key, value in decision.facts.items() if value)
            self.say(f"admit {name}: {points}")
        elif action == "wait" and decision.reason not in ("PodsLeaving", "CleaningUp"):
            if "reasons" in self.shown or decision.reason not in ("NoSlot", "Paced"):
                self.say(f"{name} waits, {decision.reason}: {decision.message}")
        elif action in TOLD or (action == "warn" and decision.reason == "InvalidLimit"):
            self.say(f"{action} {name}: {decision.message.partition(', after ')[0]}")
