"""The chart as Helm renders it, and as a cluster would run it."""

import base64
import json
import os
import subprocess
from pathlib import Path

import yaml

from podledger.testing.processes import LOOPBACK, free_port
from tests.deploy.programs import run

INFRA = Path(__file__).parents[2] / "infra"
CHART = INFRA / "chart"
IMAGE = {"image": {"repository": "podledger"}}
STATE = "/var/lib/podledger"


def helm(*arguments, values=None, status=0):
    """It reaches no cluster unless `arguments` name a kubeconfig."""
    given = [] if values is None else ["--values", "-"]
    text, env = json.dumps(IMAGE | (values or {})), os.environ | {"KUBECONFIG": os.devnull}
    return run("helm", *arguments, *given, input=text, env=env, status=status)


def render(values, name="podledger", namespace="podledger"):
    text = helm("template", name, CHART, "--namespace", namespace, values=values).stdout
    return list(filter(None, yaml.load_all(text, yaml.CSafeLoader)))


def of_kind(objects, *kinds):
    return [each for each in objects if each["kind"] in kinds]


class Release:
    """A release on a real API server. No kubelet runs here, so `pod` does a kubelet's part."""

    def __init__(self, plane, namespace, folder):
        self.plane, self.namespace, self.folder = plane, namespace, folder

    def helm(self, verb, *arguments, **options):
        where = ["--kubeconfig", self.plane.kubeconfig, "--namespace", self.namespace]
        return helm(verb, "podledger", *arguments, *where, **options)

    def install(self, values, status=0):
        """Or upgrade."""
        values = {"listen": {"host": LOOPBACK}} | values
        flags = "--install", "--create-namespace"
        return self.helm("upgrade", CHART, *flags, values=values, status=status)

    def kubectl(self, *arguments, given=None):
        command = [self.plane.bin / "kubectl", "--kubeconfig", self.plane.kubeconfig]
        command += ["--cache-dir", self.plane.dir, "--namespace", self.namespace, *arguments]
        done = subprocess.run(command, input=given, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def objects(self):
        kinds = "statefulsets,deployments,configmaps,secrets"
        listed = json.loads(self.kubectl("get", kinds, "-o", "json"))["items"]
        return {(each["kind"], each["metadata"]["name"]): each for each in listed}

    def kubeconfig_of(self, account):
        config = json.loads(self.plane.kubeconfig.read_text())
        config["users"][0]["user"] = {"token": self.kubectl("create", "token", account).strip()}
        path = self.folder / f"{self.namespace}-{account}.kubeconfig"
        path.write_text(json.dumps(config))
        return path

    def pod(self, controllers, component):
        """Starts the container's own arguments, with its files and its account's token.

        Only paths and the port are changed. The result has `url` and `token` besides.
        """
        objects, name = self.objects(), f"podledger-{component}"
        workload = objects.get(("StatefulSet", name)) or objects["Deployment", name]
        spec = workload["spec"]["template"]["spec"]
        [container] = spec["containers"]
        mount, port = container["volumeMounts"][0]["mountPath"], free_port()
        folder = self.folder / f"{self.namespace}-{component}-{port}"
        folder.mkdir()
        for path, text in _projected(spec["volumes"][-1], objects):
            (folder / path).write_text(text.replace(mount, str(folder)))

        env = {each["name"]: each["value"] for each in container.get("env", ())}
        env["KUBECONFIG"] = str(folder / "none")
        if spec["automountServiceAccountToken"]:
            env["KUBECONFIG"] = str(self.kubeconfig_of(spec["serviceAccountName"]))
        verb, *flags = container["args"]
        assert verb == "run"
        flags.remove(f"--state={STATE}")  # each controller has a folder of its own
        listen = f"--listen={LOOPBACK}:"
        flags[flags.index(f"{listen}{container['ports'][0]['containerPort']}")] = f"{listen}{port}"
        pod = controllers(*(flag.replace(mount, str(folder)) for flag in flags), env=env)
        pod.url, pod.token = f"http://{LOOPBACK}:{port}", (folder / "token").read_text()
        pod.probes = [each["httpGet"]["path"] for key, each in container.items() if "Probe" in key]
        return pod.start()


def _projected(volume, objects):
    for source in volume["projected"]["sources"]:
        if "configMap" in source:
            yield from objects["ConfigMap", source["configMap"]["name"]]["data"].items()
        else:
            data = objects["Secret", source["secret"]["name"]]["data"]
            for item in source["secret"]["items"]:
                yield item["path"], base64.b64decode(data[item["key"]]).decode()
