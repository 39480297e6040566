"""All that a scenario and a seed settle beforehand, and that every policy then meets alike."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import timedelta

from podledger.model.durations import UNIT_MS, to_ms
from podledger.model.maintenance_views import BudgetView
from podledger.model.selectors import Selector, parse_selector
from podledger.model.times import EPOCH
from podledger.model.views import NodeCondition, NodeView, Owner, PodView
from podledger.simulation.arrivals import Arrivals, PlannedJob, amounts, demands_of
from podledger.simulation.chance import Chance, span_ms
from podledger.simulation.input import traces
from podledger.simulation.input.dump import Budget, Dump, read_dump
from podledger.simulation.input.scenario import (
    DEFAULT_START,
    MOST_NODES,
    Fault,
    NodeGroup,
    OnNodes,
    Request,
    Scenario,
    Service,
    Workload,
)
from podledger.simulation.input.source import Place, Source

MOST_PODS = 2_000_000  # not counting retries
MOST_SERVICE_PODS = 200_000
MOST_FAULTS = MOST_REQUESTS = 100_000
LATEST_START_MS = 230 * 365 * UNIT_MS["d"]
PODS_A_NODE = 110
NAMESPACE = "default"
HOSTNAME = "kubernetes.io/hostname"


@dataclass(frozen=True, slots=True)
class PlannedFault:
    node: str
    began_at_ms: int
    ended_at_ms: int
    fails: float
    after: tuple[timedelta, timedelta]


@dataclass(frozen=True, slots=True)
class PlannedRequest:
    node: str
    request: Request
    takes_ms: int


@dataclass
class Plan:
    scenario: Scenario
    seed: int
    start_ms: int
    end_ms: int
    cluster: Dump  # with the scenario's own nodes and services added
    jobs: list[PlannedJob] = field(default_factory=list)  # these two in order of time
    faults: list[PlannedFault] = field(default_factory=list)
    requests: list[PlannedRequest] = field(default_factory=list)


def make_plan(source: Source, seed: int) -> Plan:
    scenario = source.scenario
    cluster = read_dump([source.file(name) for name in scenario.dump])
    start_ms = to_ms((scenario.start or DEFAULT_START) - EPOCH)
    if cluster.newest_at_ms > 0 and not scenario.start:
        if cluster.newest_at_ms > LATEST_START_MS:
            raise source.error(("dump",), "it has an object from the far future; give a start")
        start_ms = (cluster.newest_at_ms // UNIT_MS["h"] + 1) * UNIT_MS["h"]
    plan = Plan(scenario, seed, start_ms, start_ms + to_ms(scenario.duration), cluster)
    for add in (_add_nodes, _add_services, _add_jobs, _add_faults, _add_requests):
        add(source, plan)
    return plan


def _add_nodes(source: Source, plan: Plan) -> None:
    nodes, groups = plan.cluster.nodes, plan.scenario.nodes
    count = len(nodes) + sum(group.count for group in groups)
    if not 0 < count <= MOST_NODES:
        cause = f"{count:,} nodes, and a simulation takes from 1 to {MOST_NODES:,}"
        raise source.error(("nodes" if groups else "dump",), cause)
    names = {node.name for node in nodes}
    for position, group in enumerate(groups):
        for node in _nodes_of(group, plan.start_ms):
            if node.name in names:
                raise source.error(("nodes", position), f"there is already a node {node.name}")
            names.add(node.name)
            nodes.append(node)


def _nodes_of(group: NodeGroup, start_ms: int) -> Iterator[NodeView]:
    for position in range(group.count):
        name = f"{group.name}-{position + 1}"
        labels = {HOSTNAME: name, "group": group.name}
        if group.rack_size:
            labels["rack"] = f"{group.name}-{position // group.rack_size + 1}"
        yield NodeView(
            uid=f"Node//{name}",
            namespace="",
            name=name,
            version=0,
            created_at_ms=start_ms,
            labels=labels | group.labels,
            conditions={"Ready": NodeCondition("True", "KubeletReady", start_ms)},
            allocatable=amounts(group) | {"pods": PODS_A_NODE},
        )


def _add_services(source: Source, plan: Plan) -> None:
    if sum(service.replicas for service in plan.scenario.services) > MOST_SERVICE_PODS:
        raise source.error(("services",), f"may have at most {MOST_SERVICE_PODS:,} replicas in all")
    for position, service in enumerate(plan.scenario.services):
        _check_fit(source, plan, service, ("services", position))
        plan.cluster.pods += _pods_of(service, plan.start_ms)
        if service.max_unavailable is not None:
            view = BudgetView(
                uid=f"budget/{service.name}",
                namespace=NAMESPACE,
                name=service.name,
                version=0,
                created_at_ms=plan.start_ms,
                selector=Selector({"service": service.name}),
            )
            plan.cluster.budgets.append(Budget(view, None, service.max_unavailable))


def _pods_of(service: Service, start_ms: int) -> Iterator[PodView]:
    requests = amounts(service)
    demands = demands_of(requests, service.node_selector)
    for serial in range(1, service.replicas + 1):
        yield PodView(
            uid=f"replica/{service.name}/{serial}",
            namespace=NAMESPACE,
            name=f"{service.name}-{serial}",
            version=0,
            created_at_ms=start_ms,
            owner=Owner("apps/v1", "ReplicaSet", service.name, f"service/{service.name}"),
            labels=service.labels | {"service": service.name},
            restart_policy="Always",
            gpus=service.gpus,
            requests=tuple(requests),
            demands=demands,
        )


def _add_jobs(source: Source, plan: Plan) -> None:
    within_ms, pods = plan.end_ms - plan.start_ms, 0.0
    shapes: dict[str | None, list[traces.Shape] | None] = {None: None}
    streams = []
    for position, workload in enumerate(plan.scenario.workloads):
        place = ("workloads", position)
        _check_fit(source, plan, workload, place)
        if workload.trace and workload.trace not in shapes:
            shapes[workload.trace] = traces.read_shapes(source.file(workload.trace))
        streams.append(Arrivals(workload, shapes[workload.trace], plan.seed))
        pods += streams[-1].expected_pods(within_ms)
        if pods > MOST_PODS:
            raise source.error(place, f"makes {pods:,.0f} pods in all; the limit is {MOST_PODS:,}")
    jobs = (job for stream in streams for job in stream.draw(within_ms))
    plan.jobs = sorted(jobs, key=lambda job: job.after_ms)


def _add_faults(source: Source, plan: Plan) -> None:
    for position, fault in enumerate(plan.scenario.faults):
        place = ("faults", position)
        nodes, chance = _select(source, plan, fault, place), Chance(plan.seed, *place)
        for node, began_ms, ended_ms in _fault_times(source, plan, fault, nodes, chance):
            fails = chance.between(fault.fails)
            began_at_ms, ended_at_ms = plan.start_ms + max(began_ms, 0), plan.start_ms + ended_ms
            if began_at_ms < min(ended_at_ms, plan.end_ms):
                plan.faults.append(PlannedFault(node, began_at_ms, ended_at_ms, fails, fault.after))
            if len(plan.faults) > MOST_FAULTS:
                raise source.error(place, f"makes more than the limit of {MOST_FAULTS:,} faults")
    plan.faults.sort(key=lambda fault: fault.began_at_ms)


def _fault_times(
    source: Source, plan: Plan, fault: Fault, nodes: list[str], chance: Chance
) -> Iterator[tuple[str, int, int]]:
    """The node, and the beginning and the end as counted from the start."""
    if fault.trace:
        traced, skip_ms = traces.read_faults(source.file(fault.trace)), to_ms(fault.skip)
        servers = chance.shuffled(sorted({each.server for each in traced}))
        # With fewer nodes than servers, the faults of the servers left over are left out.
        node_of = dict(zip(servers, chance.shuffled(nodes), strict=False))
        for began_ms, ended_ms, server in traced:
            if server in node_of:
                yield node_of[server], began_ms - skip_ms, ended_ms - skip_ms
    elif fault.at is not None:
        for node in nodes:
            yield node, to_ms(fault.at), to_ms(fault.at) + span_ms(fault.lasts, chance.draw())
    else:
        for began_ms in chance.arrivals_ms(fault.per_day or 0, plan.end_ms - plan.start_ms):
            yield chance.one_of(nodes), began_ms, began_ms + span_ms(fault.lasts, chance.draw())


def _add_requests(source: Source, plan: Plan) -> None:
    for position, request in enumerate(plan.scenario.maintenance.requests):
        place = ("maintenance", "requests", position)
        if request.at >= plan.scenario.duration:
            raise source.error((*place, "at"), "comes after the simulation ends")
        chance = Chance(plan.seed, *place)
        for node in _select(source, plan, request, place):
            takes_ms = span_ms(request.takes, chance.draw())
            plan.requests.append(PlannedRequest(node, request, takes_ms))
        if len(plan.requests) > MOST_REQUESTS:
            raise source.error(place, f"makes more than the limit of {MOST_REQUESTS:,} requests")


def _check_fit(source: Source, plan: Plan, pods: Workload | Service, place: Place) -> None:
    selected = OnNodes(selector=pods.node_selector)
    names = set(_select(source, plan, selected, (*place, "node_selector")))
    asked = {} if isinstance(pods, Workload) and pods.trace else amounts(pods)
    sizes = (node.allocatable for node in plan.cluster.nodes if node.name in names)
    if not any(all(size.get(key, 0) >= asked[key] for key in asked) for size in sizes):
        raise source.error(place, "its pods fit no node, even an empty one")


def _select(source: Source, plan: Plan, chosen: OnNodes, place: Place) -> list[str]:
    labels = {node.name: node.labels for node in plan.cluster.nodes}
    for position, name in enumerate(chosen.nodes):
        if name not in labels:
            cause = f"there is no node {name[:80]!r}; the first is {next(iter(labels))}"
            raise source.error((*place, "nodes", position), cause)
    selector = parse_selector(chosen.selector)
    names = [n for n in dict.fromkeys(chosen.nodes or labels) if selector.matches(labels[n])]
    if not names:
        raise source.error(place, f"no node matches {chosen.selector[:80]!r}")
    return names
