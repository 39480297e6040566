"""Runs the programs of ../shared/lab, which measure a controller through the Kubernetes API."""

import json
import os
import shlex
import subprocess
import sys

from podledger.testing import tools
from tests.benchmarks.figures import shared

EMBEDDED = (
    shlex.quote(sys.executable) + " -m podledger run --kubeconfig {kubeconfig} --state {state}"
)
BUSES = {"embedded": EMBEDDED, "Kafka": EMBEDDED + " --kafka {kafka}"}


def run_lab(*arguments):
    """The last line that Python prints with these arguments, which is JSON, in the lab's folder."""
    lab = shared("lab")
    variables = {
        "LAB_BIN": str(tools.kubernetes_bin()),
        "LAB_KAFKA_LIBS": str(tools.kafka_libs()),
        "PATH": f"{tools.java().parent}{os.pathsep}{os.environ['PATH']}",
        "PYTHONDONTWRITEBYTECODE": "1",
    }
    command = [sys.executable, *map(str, arguments)]
    ran = subprocess.run(command, cwd=lab, env=os.environ | variables, stdout=subprocess.PIPE)
    output = ran.stdout.decode()
    print(output, end="", flush=True)
    ran.check_returncode()
    return json.loads(output.splitlines()[-1])
