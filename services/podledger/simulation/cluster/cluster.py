"""Puts the parts of the modelled cluster together, as they stand at the start."""

from __future__ import annotations

from dataclasses import replace

from podledger.model.durations import to_ms
from podledger.model.policy import Policy
from podledger.simulation.cluster.attempts import Attempts
from podledger.simulation.cluster.faults import Faults
from podledger.simulation.cluster.jobs import Jobs
from podledger.simulation.cluster.nodes import Nodes
from podledger.simulation.cluster.pods import Pods
from podledger.simulation.cluster.repairs import Repairs
from podledger.simulation.cluster.requests import Requests
from podledger.simulation.cluster.residents import Residents
from podledger.simulation.cluster.server import Server
from podledger.simulation.plan import Plan
from podledger.simulation.record import Record


class Cluster:
    def __init__(self, plan: Plan, policy: Policy) -> None:
        self.policy = policy
        record = self.record = Record()
        server = self.server = Server(plan.start_ms)
        nodes = self.nodes = Nodes(server, plan.cluster.nodes)
        placement = policy.placement
        other_scheduler = placement.scheduler_name if placement.enabled else None
        pods = self.pods = Pods(server, nodes, plan, other_scheduler)
        faults = self.faults = Faults(server, plan, record)
        attempts = self.attempts = Attempts(server, pods, faults, plan.seed, record)
        self.jobs = Jobs(server, pods, attempts, policy, record)
        inspection_ms = to_ms(plan.scenario.inspection)
        self.repairs = Repairs(server, nodes, pods, faults, inspection_ms, record)
        for view in plan.cluster.others:
            server.put(replace(view))
        Residents(server, pods, plan)
        self.requests = Requests(server, plan, policy.maintenance.namespace, record)
        for fault in record.faults:
            server.at(fault.fault.began_at_ms, attempts.strike, fault)
        for job in plan.jobs:
            server.after(job.after_ms, self.jobs.submit, job)
