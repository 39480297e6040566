from dataclasses import fields, replace
from pathlib import Path
from typing import get_args

import pytest

import podledger.deciders
from podledger.connector.actions import ACTIONS, perform
from podledger.connector.actions.permitted import COMMANDS_OF
from podledger.connector.actions.sender import Sender
from podledger.connector.kinds import needs_for
from podledger.connector.kube.client import Response
from podledger.connector.watcher import Watcher
from podledger.errors import BadInput
from podledger.model.commands import Action, ChangePod, CreatePod, ReadJob
from podledger.model.health_actions import FileRepair, SetSuspectTaint
from podledger.model.maintenance_actions import Cordon, DeleteRequest, EvictPod, MarkHalted
from podledger.model.placement_actions import PreemptPod
from podledger.model.views import Ref
from podledger.processor.engine import DECIDERS
from podledger.settings import load_settings
from tests.unit.connector.support import Published, command


def policy(*settings):
    return load_settings(None, settings, {}).policy


class Client(list):
    async def request(self, method, path, *_, **__):
        self.append(method)
        return Response(200, {})


@pytest.mark.parametrize(
    ("settings", "decider", "objection"),
    [
        ([], "jobs", None),
        (["connector.permit=[jobs]"], "jobs", None),
        (["connector.permit=[]"], "jobs", "connector.permit lacks jobs, so change_pod is not"),
        (["connector.permit=[maintenance]"], "jobs", "connector.permit lacks jobs"),
        (["connector.permit=[maintenance]"], "maintenance", "change_pod is not a command of"),
        (["connector.permit=[jobs]"], "nobody", "change_pod is not a command of"),
    ],
)
async def test_only_what_is_permitted_is_sent(settings, decider, objection):
    client, watcher = Client(), Watcher(None, Published(), None, policy(*settings))
    result = await perform(Sender(client, watcher, replace(command(), decider=decider), lambda: 0))
    if objection is None:
        assert (result.outcome, client) == ("done", ["PATCH"])
    else:
        assert (result.outcome, result.refusal, client) == ("refused", "Denied", [])
        assert objection in result.message


JOB, POD = Ref("Job", "etl", "j", "u"), Ref("Pod", "etl", "p", "u")
NODE, REQUEST = Ref("Node", "", "n", "u"), Ref("NodeMaintenance", "ops", "r", "u")


async def performed(subject, action):
    client, watcher = Client(), Watcher(None, Published(), None, policy())
    order = replace(command(action=action), subject=subject)
    return await perform(Sender(client, watcher, order, lambda: 0)), client


@pytest.mark.parametrize(
    ("subject", "action"),
    [
        (JOB, ChangePod(change="release", pod=REQUEST, version=None)),
        (JOB, ChangePod(change="release", pod=replace(POD, name=""), version=None)),
        (JOB, ChangePod(change="release", pod=replace(POD, name="p/status"), version=None)),
        (JOB, ChangePod(change="release", pod=replace(POD, namespace=".."), version=None)),
        (JOB, CreatePod(name="../p", serial=1)),
        (NODE, PreemptPod(message="", has_budget=False)),
        (REQUEST, Cordon(node=POD, mark=None)),
        (POD, EvictPod(pod=POD, cordoned=None)),
        (POD, DeleteRequest(version=1)),
        (POD, MarkHalted(why="", max_parallel=1, max_unavailable=None, lifetime_ms=1)),
        (POD, SetSuspectTaint(present=True, at_ms=1)),
        (NODE, FileRepair(namespace="a/b", name="r", urgency=1, drain=False)),
        (replace(POD, kind="Secret"), PreemptPod(message="", has_budget=False)),
    ],
)
async def test_a_command_reaches_only_one_object_of_its_own_kind(subject, action):
    result, sent = await performed(subject, action)
    assert (result.refusal, sent) == ("Denied", [])
    assert result.message.startswith(f"{action.type} must name one ")


@pytest.mark.parametrize("name", ["/", ".", "..", "nightly/status", "../pods/p"])
async def test_an_owner_with_an_impossible_name_is_gone(name):
    result, sent = await performed(replace(JOB, name=name), ReadJob())
    assert (result.refusal, sent) == ("NotFound", [])


def test_every_kind_of_command_has_a_decider():
    assert set().union(*COMMANDS_OF.values()) == set(ACTIONS)


@pytest.mark.parametrize("decider", [decider.name for decider in DECIDERS])
def test_a_decider_is_allowed_just_the_commands_that_it_makes(decider):
    folder = Path(podledger.deciders.__file__).with_name(decider)
    source = "".join(file.read_text() for file in folder.rglob("*.py"))
    kinds = get_args(get_args(Action)[0])
    made = {fields(kind)[0].default for kind in kinds if f"{kind.__name__}(" in source}
    assert made == COMMANDS_OF.get(decider, set())


def test_the_access_check_asks_for_nothing_that_is_not_permitted():
    needs = needs_for(policy("connector.permit=[]"), None)
    writes = [(need.verb, need.resource) for need in needs if need.verb not in ("list", "watch")]
    assert writes == [("create", "events")]


@pytest.mark.parametrize(
    "setting",
    ["kubeflow.mode=act", "maintenance.enabled=true", "placement.enabled=true", "health.mode=act"],
)
def test_a_decider_that_could_never_act_is_refused(setting):
    decider = setting.partition(".")[0]
    with pytest.raises(BadInput, match=f"^settings: {decider} is turned on, but connector.permit"):
        policy("connector.permit=[jobs]", setting)
    assert policy(f"connector.permit=[{decider}]", setting).connector.permit == (decider,)


def test_a_mistyped_decider_is_refused():
    with pytest.raises(BadInput, match=r"connector\.permit.*'jobs', 'kubeflow'"):
        policy("connector.permit=[job]")
