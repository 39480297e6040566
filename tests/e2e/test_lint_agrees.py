"""Generated Jobs and CronJobs get the same warnings from lint as from a real API server."""

import http.client
import json
import random
import re
import ssl
import subprocess
from contextlib import closing
from urllib.parse import urlsplit

import pytest

from podledger.files.documents import read_documents
from podledger.lint.findings import lint_job

SEEDS = range(300)
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
NODE_LABELS = [
    "kubernetes.io/os",
    "beta.kubernetes.io/arch",
    "failure-domain.beta.kubernetes.io/zone",
    "node-role.kubernetes.io/master",
    "app.kubernetes.io/created-by",
]
LABEL_VALUES = ["ok", "", "-1", "a b", "v" * 64, "\u00e9" * 32, 'a"b\\', "a\nb", "a\tb", "-" * 300]
QUANTITIES = [
    *["1Gi", "1.5Gi", "1.1Gi", "100m", "2000m", "0.9999", "1n", "1500u", "1.2345k", ".5", "5."],
    *["1e-1", "15E-1", "1e3", "1500e-3", "1.234", "1.2340", "+1500m", "01500m", "0.001", " 1.5 "],
    *["1.000001k", "1.5e-2", "1.234e0", "1234567890123456.789", "0.1Ki", 1.5, 1.234, 2, 1e-7],
]
ADDRESSES = [
    *["192.0.2.1", "192.0.2.01", "010.0.0.1", "::ffff:192.0.2.1", "::ffff:c000:201", "::1"],
    *["2001:db8::1", "2001:DB8::1", "2001:0db8:0:0:1:0:0:1", "2001:db8::1:1:1:1:1", "::192.0.2.1"],
    *["64:ff9b::192.0.2.01", "2001:00db8::1", "::ffff:0.0.0.0"],
]
PATHS = ["a", "a/", "a/b", "a/b/c", "ab", "a//b", "./a", "b", 'q"\\\t\u00e9\u200b', "x" * 250]
ANNOTATIONS = {
    "scheduler.alpha.kubernetes.io/critical-pod": "",
    "security.alpha.kubernetes.io/sysctls": "a=1",
    "seccomp.security.alpha.kubernetes.io/pod": "runtime/default",
    "container.seccomp.security.alpha.kubernetes.io/c0": "runtime/default",
    "container.apparmor.security.beta.kubernetes.io/c0": "runtime/default",
}
OLD_VOLUMES = [
    {"gitRepo": {"repository": "https://example.com/r"}},
    {"storageos": {"volumeName": "v"}},
    {"cephfs": {"monitors": ["example.com"]}},
    {"emptyDir": {}},
]


class Generator(random.Random):
    def some(self, make, most=3):
        return [make() for _ in range(self.randint(0, most))]

    def any_of(self, **fields):
        return {name: value for name, value in fields.items() if self.random() < 0.5}

    def named(self, prefix, items):
        return [item | {"name": f"{prefix}{number}"} for number, item in enumerate(items)]

    def manifest(self, kind):
        spec = {"template": {"metadata": {"annotations": self.any_of(**ANNOTATIONS)}}}
        spec["template"]["spec"] = self.pod()
        if self.random() < 0.2:
            spec["completionMode"], spec["completions"] = "Indexed", self.choice([100_000, 100_001])
            spec["parallelism"] = self.choice([10_000, 10_001])
        if kind == "CronJob":
            template = {"metadata": {"name": "in.template"}, "spec": spec}
            spec = {"schedule": "0 0 * * *", "jobTemplate": template}
        metadata = {self.choice(["name", "generateName"]): self.choice(["a", "ab", "a.b"])}
        return {"apiVersion": "batch/v1", "kind": kind, "metadata": metadata, "spec": spec}

    def pod(self):
        containers = self.named("c", [self.container(), *self.some(self.container, 1)])
        optional = self.any_of(
            initContainers=self.named("i", self.some(self.container, 2)),
            nodeSelector={self.choice(NODE_LABELS): "x"},  # several would come in random order
            affinity=self.affinity(),
            topologySpreadConstraints=[
                self.term() | {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
            ],
            volumes=self.named("v", self.some(self.volume, 4)),
            hostAliases=self.some(lambda: {"ip": self.choice(ADDRESSES), "hostnames": ["h"]}),
            dnsConfig={"nameservers": self.some(lambda: self.choice(ADDRESSES))},
            imagePullSecrets=self.some(lambda: self.any_of(name=self.choice(["a", "b", ""]))),
            overhead=self.resources(),
            securityContext=self.security(),
            terminationGracePeriodSeconds=self.choice([-1, 0]),
        )
        return {"restartPolicy": "Never", "containers": containers, **optional}

    def container(self):
        resources = self.resources()
        return {"image": "busybox"} | self.any_of(
            env=self.some(self.variable, 4),
            ports=self.some(self.port),
            resources=self.any_of(limits=resources, requests=resources),
            securityContext=self.security(),
        )

    def variable(self):
        value = self.choice(["1", "$(A)", "$(A)x", "$$(A)", "$(B):$(A)"])
        return {"name": self.choice(["A", "B", 'a "b"'])} | self.any_of(value=value)

    def port(self):
        return {"containerPort": self.choice([80, 80, 81])} | self.any_of(
            name=self.choice(["", "", "", "", "web"]),
            protocol=self.choice(["TCP", "TCP", "UDP"]),
            hostPort=self.choice([0, 8080, 8081, 8082]),
            hostIP=self.choice(["192.0.2.1", "192.0.2.2"]),
        )

    def resources(self):
        names = ["memory", "ephemeral-storage", "cpu"]
        return self.any_of(**{name: self.choice(QUANTITIES) for name in names})

    def security(self):
        profile = {"type": "RuntimeDefault"}
        return self.any_of(seccompProfile=profile, appArmorProfile=profile)

    def term(self):
        return {"topologyKey": self.choice(NODE_LABELS)} | self.any_of(labelSelector={})

    def expressions(self, values):
        values = self.sample(values, self.randint(1, 2))
        expression = {"key": self.choice(NODE_LABELS), "operator": "In", "values": values}
        return {"matchExpressions": [expression]}

    def affinity(self):
        def pod_terms():
            weighted = {"weight": 1, "podAffinityTerm": self.term()}
            return self.any_of(**{REQUIRED: [self.term()], PREFERRED: [weighted]})

        node = {
            REQUIRED: {"nodeSelectorTerms": [self.expressions(["a", "b"])]},
            PREFERRED: self.some(
                lambda: {"weight": 1, "preference": self.expressions(LABEL_VALUES)}
            ),
        }
        return self.any_of(nodeAffinity=node, podAffinity=pod_terms(), podAntiAffinity=pod_terms())

    def files(self, secret_name, paths):
        keyed = [{"key": "k", "path": path} for path in paths]
        fields = [{"fieldRef": {"fieldPath": "metadata.name"}, "path": path} for path in paths]
        sources = [
            {"configMap": {"name": "cm", **self.any_of(items=keyed)}},
            {"secret": {secret_name: "s", "items": keyed}},
            {"downwardAPI": {"items": fields}},
        ]
        return self.choice(sources)

    def projected(self):
        paths = self.sample(PATHS, 7)  # the server refuses equal paths here
        sources = [self.files("name", paths[at : at + self.randint(0, 2)]) for at in (0, 2, 4)]
        sources += [
            {},
            {"serviceAccountToken": {"path": paths[6]}},
            {"clusterTrustBundle": {"name": "b", "path": "ca"}},
        ]
        return {"projected": {"sources": self.sample(sources, self.randint(0, 5))}}

    def volume(self):
        storage = {"storage": self.choice(QUANTITIES)}
        resources = {"requests": storage} | self.any_of(limits=storage)
        claim = {"accessModes": ["ReadWriteOnce"], "resources": resources}
        volumes = [
            self.choice(OLD_VOLUMES),
            self.files("secretName", self.choices(PATHS, k=5)),
            self.projected(),
            {"ephemeral": {"volumeClaimTemplate": {"spec": claim}}},
        ]
        return self.choice(volumes)


@pytest.fixture
def dry_run(plane):
    """Returns the warnings for a manifest, or None if the server refuses it."""
    tls = ssl.create_default_context(cafile=plane.ca_file)
    connection = http.client.HTTPSConnection(urlsplit(plane.url).netloc, context=tls, timeout=60)
    headers = {"Authorization": f"Bearer {plane.token}", "Content-Type": "application/json"}

    def post(manifest):
        path = f"/apis/batch/v1/namespaces/default/{manifest['kind'].lower()}s?dryRun=All"
        connection.request("POST", path, json.dumps(manifest), headers)
        response = connection.getresponse()
        body = response.read()
        if response.status == http.client.UNPROCESSABLE_ENTITY:
            return None
        assert response.status == http.client.CREATED, body
        values = response.headers.get_all("Warning", [])
        quoted = (value.encode("latin-1").decode().removeprefix("299 - ") for value in values)
        return [re.sub(r"\\(.)", r"\1", text[1:-1]) for text in quoted]

    with closing(connection):
        yield post


@pytest.mark.parametrize("kind", ["Job", "CronJob"])
def test_warnings_agree_in_words_and_order(dry_run, kind):
    lengths = []
    for seed in SEEDS:
        manifest = Generator(seed).manifest(kind)
        if (expected := dry_run(manifest)) is not None:
            found = [each.text for each in lint_job(manifest) if each.kind == "warning"]
            assert found == expected, f"seed {seed}: {json.dumps(manifest)}"
            lengths.append(sum(map(len, expected)))
    assert len(lengths) > len(SEEDS) / 2, "too many were refused"
    assert max(lengths) > 4096, "none was long enough to be truncated"


SCALARS = """\
apiVersion: batch/v1
kind: Job
metadata: {name: scalars}
base: &base {a: 1, b: 1}
merged: [{<<: *base, a: 2}, {a: 2, <<: *base}, {<<: [{a: 3}, *base]}, {a: 1, a: 2}]
keys: {1: a, 1.5: b, off: c, 0x10: d}
values: [2026-01-02, 2026-01-02T03:04:05Z, 1:30, 1e3, 1.5e-3, 0644, 08, 0o17, 0x1F, 0b11, -0b11,
  1_000, +1, .5, 5., y, N, Yes, oFF, ~, NULL, =, 1e999, 9007199254740993, !!str 1, !!int "1", _1]
"""


def test_yaml_is_read_as_kubectl_reads_it(plane, tmp_path):
    file = tmp_path / "scalars.yaml"
    file.write_text(SCALARS)
    command = [plane.bin / "kubectl", f"--kubeconfig={plane.kubeconfig}", "patch", "--local"]
    command += [f"--cache-dir={tmp_path}", "--type=merge", "-p={}", "-o=json", "-f", file]
    printed = subprocess.run(command, check=True, capture_output=True).stdout
    assert [document.value for document in read_documents(file)] == [json.loads(printed)]
