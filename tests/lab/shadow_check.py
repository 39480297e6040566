"""Runs podledger read-only beside the stock Job controller while the lab's scenarios play.

    python tests/lab/shadow_check.py LAB_FOLDER [--random N] [--seed N] [--keep FOLDER]

The exit status is 1 if podledger wrote anything, a difference is unexplained, a provoked defect
is not recognised, or a Job that ran to its end was not compared.
"""

import argparse
import asyncio
import json
import shutil
import signal
import sys
import time
from collections import Counter
from contextlib import aclosing
from pathlib import Path

sys.dont_write_bytecode = True  # the lab may be read-only
sys.path.insert(0, str(Path(__file__).parents[2]))

from podledger.deciders.shadow import headline as codes  # noqa: E402
from podledger.testing.api import Api, jobs_path  # noqa: E402
from podledger.testing.kubelet import Kubelet  # noqa: E402
from podledger.testing.waits import until  # noqa: E402
from tests.e2e.controller import Controller  # noqa: E402
from tests.e2e.jobs import Jobs, conditions  # noqa: E402
from tests.e2e.shadowing import decisions_of  # noqa: E402

PROVOKED = {
    "active-zero": codes.ACTIVE_ZERO,
    "status-frozen": codes.ACTIVE_ZERO,
    "stale-deadline": codes.STALE_DEADLINE,
    "own-deletion": codes.OWN_DELETION,
    "forgotten-a": codes.BACKOFF_FORGOTTEN,
    "forgotten-b": codes.BACKOFF_FORGOTTEN,
}
READS = ("get", "list", "watch")


def audited_plane(lab_plane):
    class AuditedPlane(lab_plane):
        """The lab audits only writes to Jobs, pods and nodes. This audits every request."""

        def _audit_flags(self):
            rules = [{"level": "Metadata", "omitStages": ["ResponseStarted", "ResponseComplete"]}]
            policy = self.dir / "audit-policy.json"
            policy.write_text(
                json.dumps({"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": rules})
            )
            return [f"--audit-policy-file={policy}", f"--audit-log-path={self.dir / 'audit.log'}"]

    return AuditedPlane()


def under_stock_alone(lockstep):
    class Solo(lockstep):
        """The lab plays each scenario on two sides and compares them. Here one side is enough."""

        async def _act(self, side, *step):
            if side is self.stock:
                await asyncio.gather(*self.arrivals)  # or a late start could undo a pod's end
                await super()._act(side, *step)

        def _compare(self, step):
            return [line for line in super()._compare(step) if "the scenario is wrong" in line]

    return Solo


async def fail_on_own_deletion(jobs, kubelet):
    """The lab's steps cannot end a terminating pod and leave it visible, as a kubelet does."""
    rule = {"action": "FailJob", "onExitCodes": {"operator": "In", "values": [137]}}
    await jobs.create("own-deletion", managed=False, podFailurePolicy={"rules": [rule]})
    [pod] = await jobs.live_pods("own-deletion")
    await kubelet.start(pod)
    await jobs.api.patch(jobs.path("own-deletion"), {"spec": {"suspend": True}})
    await jobs.live_pods("own-deletion", 0)
    await kubelet.finish(pod, 137)
    await jobs.reaches("own-deletion", "Failed")


async def enter_long_backoff(jobs, kubelet, name):
    """Six failures in a row, all but the last backdated, leave 320 s to wait."""
    await jobs.create(name, managed=False)
    for ago_s in (3000, 2900, 2800, 2700, 2600, 0):
        [pod] = await jobs.live_pods(name)
        await kubelet.finish(pod, 1, time.time() - ago_s)
    await jobs.when(name, lambda job: job["status"].get("failed") == 6)


async def play(plane, scenarios, controller):
    import jobdiff

    jobdiff.Lockstep = under_stock_alone(jobdiff.Lockstep)
    manager = plane.start_controller_manager(*jobdiff.UNTHROTTLED)
    await controller.start().watching()
    async with aclosing(Api(plane)) as api:
        jobs, kubelet = Jobs(api, "kube-public"), Kubelet(api, "kube-public")
        forgotten = [name for name in PROVOKED if name.startswith("forgotten")]
        playing = asyncio.create_task(jobdiff.count_passes(plane, scenarios, None))
        # The lab's probe, which comes first, wants no other pods about.
        await until(lambda: api.list(jobs_path("stock-0")), 120, "the first scenario")
        await fail_on_own_deletion(jobs, kubelet)
        await asyncio.gather(*(enter_long_backoff(jobs, kubelet, name) for name in forgotten))
        played = await playing
        manager.kill()
        plane.start_controller_manager(*jobdiff.UNTHROTTLED)
        for name in forgotten:
            await kubelet.finish((await jobs.live_pods(name))[0])
            await jobs.reaches(name, "Complete")
        ended = {"Complete", "Failed"}
        listed = await api.list(jobs_path())
    return played, {job["metadata"]["uid"] for job in listed if ended & conditions(job).keys()}


async def wait_for_conclusions(controller, finished):
    async def concluded():
        decisions = await decisions_of(controller)
        return finished <= {each.subject.uid for each in decisions if each.action != "differ"}

    try:
        await until(concluded, 60, "every finished Job to be compared")
    except (TimeoutError, AssertionError) as error:
        print(error)


def faults_in_audit_log(path):
    events = [json.loads(line) for line in path.read_text().splitlines()]
    ours = [each for each in events if each.get("userAgent", "").startswith("podledger/")]
    print(f"{len(ours)} requests of ours among {len(events)} in the audit log")
    if not ours:
        yield "the audit log shows no request of ours, so it proves nothing"
    for event in ours:
        if event["verb"] not in READS:
            yield f"podledger wrote: {event['verb']} {event['requestURI']}"


def faults_in_decisions(decisions, finished):
    differences = [each for each in decisions if each.action == "differ"]
    compared = {each.subject.uid for each in decisions if each.action == "compare"}
    for each in differences:
        cause, job = each.facts["explained_by"], f"{each.subject.namespace}/{each.subject.name}"
        print(f"{job}: {each.reason}, {cause}: {each.message}")
        if cause is None:
            yield f"{job} has an unexplained difference"
    print(codes.headline(len(compared), Counter(e.facts["explained_by"] for e in differences)))
    found = {(each.subject.name, each.facts["explained_by"]) for each in differences}
    for name, cause in sorted(PROVOKED.items() - found):
        yield f"{name} was not put down to {cause}"
    if missing := finished - compared:
        yield f"{len(missing)} of {len(finished)} finished Jobs were not compared"


async def check(plane, scenarios, keep):
    controller = Controller(plane.dir / "ours", "--kubeconfig", plane.kubeconfig, "--read-only")
    try:
        played, finished = await play(plane, scenarios, controller)
        await wait_for_conclusions(controller, finished)
        faults = [] if await controller.stop() == 0 else ["podledger did not stop cleanly"]
        decisions = await decisions_of(controller)
    finally:
        controller.kill()
        if keep:
            shutil.copytree(plane.dir / "ours", keep, dirs_exist_ok=True)
    # The lab gives up on a scenario when a slow machine keeps stock from a step for too long.
    print(f"{played} of {len(scenarios)} scenarios played to their end")
    if played < 0.9 * len(scenarios):
        faults.append("too few scenarios played to their end")
    faults += faults_in_audit_log(plane.dir / "audit.log")
    return [*faults, *faults_in_decisions(decisions, finished)]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("lab", type=Path, help="the folder that holds jobdiff.py")
    parser.add_argument("--random", type=int, default=5, help="generated scenarios to add")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="copy podledger's state and log here")
    options = parser.parse_args()
    if not (options.lab / "jobdiff.py").exists():
        parser.error(f"there is no jobdiff.py in {options.lab}")
    sys.path.insert(0, str(options.lab))
    from controlplane import ControlPlane
    from generate import generate
    from scenario import load

    scenarios = [
        *load(Path(__file__).with_name("stock_defects.yaml")),
        *load(options.lab / "scenarios.yaml"),
        *generate(options.random, options.seed),
    ]
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with audited_plane(ControlPlane) as plane:
        faults = asyncio.run(check(plane, scenarios, options.keep))
    print(*(f"FAIL {fault}" for fault in faults), "failed" if faults else "passed", sep="\n")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
