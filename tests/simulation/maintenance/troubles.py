"""What people do, and what befalls podledger, in a random run. Each takes the scenario."""

from tests.simulation import scenario as jobs
from tests.simulation.maintenance import cluster as c
from tests.simulation.server import uid_of

BAD_FILTERS = [{"byResourceNameRegex": "gpu("}]


def add_request(s):
    random, spec = s.random, {"cordon": s.random.random() < 0.9}
    if random.random() < 0.75:
        spec["drainSpec"] = {
            "force": random.random() < 0.5,
            "timeoutSeconds": random.choice((0, 20)),
        }
        if random.random() < 0.05:
            spec["drainSpec"]["podEvictionFilters"] = BAD_FILTERS
    if random.random() < 0.2:
        spec["waitForPodCompletion"] = {"podSelector": "app=batch", "timeoutSeconds": 15}
    if random.random() < 0.1:
        spec["additionalRequestors"] = ["another"]
    notes = {"podledger.io/urgency": str(random.randint(1, 9))} if random.random() < 0.3 else {}
    name, node = f"r{len(s.server.history)}", random.choice(s.node_names)
    s.cluster.request(name, node, random.choice(("ann", "bob")), notes, **spec)


def delete_request(s):
    s.server.delete(uid_of(s.any(c.REQUEST)))


def touch_request(s):
    s.cluster.patch(s.any(c.REQUEST), metadata={"labels": {"at": str(s.server.now_ms)}})


def flip_cordon(s):
    request = s.any(c.REQUEST)
    s.cluster.patch(request, spec={"cordon": not request["spec"]["cordon"]})


def spoil_request_for_a_while(s):
    request = s.any(c.REQUEST)

    def set_filters(filters):
        s.cluster.patch(request, spec={"drainSpec": {"podEvictionFilters": filters}})

    set_filters(BAD_FILTERS)
    s.later(s.random.choice((50, 1500, 20_000)), set_filters, None)


def fail_request(s):
    s.cluster.fail(s.any(c.REQUEST), s.random.random() < 0.7)


def cordon(s):
    s.cluster.cordon(s.any("Node"))


def uncordon(s):
    s.cluster.cordon(s.any("Node"), False)


def break_or_mend_node(s):
    s.cluster.node(c.name_of(s.any("Node")), ready=s.random.random() < 0.4)


def replace_node(s):
    node = s.any("Node")
    s.server.delete(uid_of(node))
    if s.random.random() < 0.7:
        s.later(s.random.choice((0, 15_000)), s.add_node, c.name_of(node))


def add_pod(s):
    traits = s.random.choice(
        (
            {},
            {"app": "batch"},
            {"app": "guarded"},
            {"protected": "yes", "gpus": 8},
            {"owner": None},
            {"owner": "DaemonSet/agent"},
        )
    )
    if nodes := s.cluster.schedulable():
        s.cluster.pod(f"p{len(s.server.history)}", s.random.choice(nodes), **traits)


def protect_for_a_while(s):
    pod = s.any("Pod")

    def label(value):
        s.cluster.patch(pod, metadata={"labels": {"protected": value}})

    label("yes")
    s.later(s.random.choice((50, 1500, 20_000)), label, None)


def end_pod(s):
    s.kubelet.end(uid_of(s.any("Pod")), 0)


def set_budget(s):
    s.cluster.budget("guarded", s.random.randint(0, 2))


def configure(s):
    s.configure()


def halt_or_resume(s):
    s.cluster.config({c.HALTED: s.random.choice((None, None, "by hand"))})


def turn_off_for_a_while(s):
    def switch(enabled):
        s.world.policy = s.policy(enabled)
        s.world.connect()

    switch(False)
    s.later(s.random.choice((100, 10_000)), switch, True)


def show_the_other_operator(s):
    s.cluster.renew_lease()


def lose_ledger_and_be_outranked(s):
    """The next engine prefers another request to the one that the last was starting."""
    s.world.replace_ledger()
    notes = {"podledger.io/urgency": str(min(1000, len(s.server.history)))}
    s.cluster.request(f"r{len(s.server.history)}", s.random.choice(s.node_names), "cy", notes)
    s.world.connect()


USER_ACTIONS = (
    add_request,
    delete_request,
    touch_request,
    flip_cordon,
    spoil_request_for_a_while,
    fail_request,
    cordon,
    uncordon,
    break_or_mend_node,
    replace_node,
    add_pod,
    protect_for_a_while,
    end_pod,
    set_budget,
    configure,
    halt_or_resume,
)
FAULTS = (*jobs.FAULTS, turn_off_for_a_while, show_the_other_operator, lose_ledger_and_be_outranked)
