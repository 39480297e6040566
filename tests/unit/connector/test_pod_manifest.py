from podledger.connector.actions.pod_manifest import INDEX_VARIABLE, pod_manifest
from podledger.model import names
from podledger.model.commands import CreatePod
from tests.unit.connector.support import job_ref


def test_a_pod_takes_only_labels_annotations_and_finalizers_from_its_templates_metadata():
    given = {
        "name": "fixed",
        "namespace": "elsewhere",
        "labels": {"team": "a"},
        "annotations": {"note": "b", names.SERIAL: "99"},
        "finalizers": ["example.com/keep", names.TRACKING_FINALIZER],
    }
    template = {"metadata": given, "spec": {"containers": [{"name": "main"}]}}

    pod = pod_manifest(job_ref("nightly"), template, CreatePod(name="nightly-bcdfg", serial=3))

    [owner] = pod["metadata"].pop("ownerReferences")
    assert (owner["uid"], owner["controller"]) == ("uid-nightly", True)
    assert pod["metadata"] == {
        "name": "nightly-bcdfg",
        "generateName": "nightly-",
        "labels": {"team": "a"},
        "annotations": {"note": "b", names.SERIAL: "3"},
        "finalizers": ["example.com/keep", names.TRACKING_FINALIZER],
    }
    assert pod["spec"] == {"containers": [{"name": "main"}]}


def test_an_indexed_pod_knows_its_index_and_its_failures():
    own = {"name": "JOB_COMPLETION_INDEX", "value": "mine"}
    spec = {"hostname": "x", "initContainers": [{}], "containers": [{"env": [own]}]}
    create = CreatePod(name="n", serial=1, index=0, index_failures=0, index_ignored_failures=2)

    pod = pod_manifest(job_ref("nightly"), {"spec": spec}, create)

    assert pod["spec"] == {
        "hostname": "nightly-0",
        "initContainers": [{"env": [INDEX_VARIABLE]}],
        "containers": [{"env": [own]}],
    }
    assert pod["metadata"]["generateName"] == "nightly-0-"
    assert pod["metadata"]["labels"] == {names.COMPLETION_INDEX: "0"}
    assert pod["metadata"]["annotations"] == {
        names.SERIAL: "1",
        names.COMPLETION_INDEX: "0",
        names.INDEX_FAILURES: "0",
        names.INDEX_IGNORED_FAILURES: "2",
    }
