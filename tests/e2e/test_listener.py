"""`run --listen`, from outside."""

import json
import socket
from pathlib import Path

import aiohttp
import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from podledger.model.names import LEASE_NAME
from podledger.testing.waits import until

PAGE = Path(__file__).parents[2] / "docs" / "observability.md"


async def get(controller, path):
    await controller.logged('"listening"')
    line = next(line for line in controller.log.splitlines() if '"listening"' in line)
    async with aiohttp.request("GET", f"http://{json.loads(line)['address']}{path}") as answer:
        return answer.status, await answer.text()


async def answers(controller, path, status, text):
    async def look():
        return await get(controller, path) == (status, text)

    await until(look, what=f"{path} to say {text!r}")


async def reads(controller, name, value, **labels):
    async def look():
        families = text_string_to_metric_families((await get(controller, "/metrics"))[1])
        samples = (each for family in families for each in family.samples if each.name == name)
        return [each.value for each in samples if labels.items() <= each.labels.items()] == [value]

    await until(look, what=f"{name} {labels} to be {value}")


async def test_metrics_follow_a_job_and_the_brake(
    controllers, scope, api, namespace, jobs, kubelet
):
    controller = controllers(*scope, "--listen", "0", "--set", "jobs.backoff.base=5m").start()
    await answers(controller, "/readyz", 200, "ok\nclusters: 1 synced\n")
    await jobs.create("nightly")
    await kubelet.finish((await jobs.live_pods("nightly"))[0], exit_code=1)
    await reads(controller, "podledger_jobs_in_backoff", 1)
    await reads(controller, "podledger_backoffs_total", 1)
    await reads(controller, "podledger_commands_total", 1, action="create_pod", outcome="done")
    await reads(controller, "podledger_reaction_seconds_count", 1, action="create_pod")
    await reads(controller, "podledger_lease_held", 1)
    await reads(controller, "podledger_brake", 0, decider="jobs")
    _, text = await get(controller, "/metrics")
    assert "nightly" not in text and namespace not in text
    names = {line.split()[2] for line in text.splitlines() if line.startswith("# TYPE podledger")}
    assert {name for name in names if f"`{name}`" not in PAGE.read_text()} == set()

    await api.delete(jobs.path("nightly"))
    await reads(controller, "podledger_jobs_in_backoff", 0)
    lease = f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases/{LEASE_NAME}"
    await api.patch(lease, {"metadata": {"annotations": {"podledger.io/paused": "jobs"}}})
    await reads(controller, "podledger_brake", 1, decider="jobs")


async def test_a_standby_is_ready_and_takes_over(controllers, scope):
    holder = await controllers(*scope).start().watching()
    standby = controllers(*scope, "--listen", ":0").start()
    await answers(standby, "/readyz", 200, "ok\nclusters: 1 standing by\n")
    await reads(standby, "podledger_lease_held", 0)
    await holder.stop()
    await answers(standby, "/readyz", 200, "ok\nclusters: 1 synced\n")


@pytest.mark.long
async def test_a_dead_cluster_makes_only_a_process_with_no_other_unready(
    controllers, plane, namespace, tmp_path
):
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        config = yaml.safe_load(Path(plane.kubeconfig).read_text())
        live, server = config["contexts"][0], f"https://127.0.0.1:{dead.getsockname()[1]}"
        config["clusters"].append({"name": "dead", "cluster": {"server": server}})
        config["contexts"].append(
            {"name": "dead", "context": live["context"] | {"cluster": "dead"}}
        )
        (tmp_path / "config").write_text(yaml.safe_dump(config))
        flags = "--kubeconfig", tmp_path / "config", "-n", namespace, "--listen", "0"
        alone = controllers(*flags, "--context", "dead").start()
        await answers(alone, "/readyz", 503, "not ready\nclusters: 1 not synced\n")
        assert await get(alone, "/healthz") == (200, "ok\n")
        alone.kill()
        both = controllers(*flags, "--context", "dead", "--context", live["name"]).start()
        await answers(both, "/readyz", 200, "ok\nclusters: 1 not synced, 1 synced\n")
        await reads(both, "podledger_watching", 0, cluster="dead")


@pytest.mark.long
async def test_the_viewer_runs_alone_on_kafka(controllers, kafka_flags, scope, jobs):
    viewer = controllers(*kafka_flags, "--role", "viewer", "--listen", "0").start()
    others = controllers(*kafka_flags, *scope, "--role", "connector", "--role", "processor")
    await others.start().watching()
    await jobs.create("nightly")
    await answers(viewer, "/readyz", 200, "ok\n")

    async def lists_the_job():
        return "nightly" in (await get(viewer, "/api/v1/jobs"))[1]

    await until(lists_the_job)
    assert await viewer.stop() == 0
