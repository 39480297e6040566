"""`podledger demo`: a guided tour that touches no cluster of yours."""

from __future__ import annotations

import sys

NEXT_STEPS = """
Next, on your own cluster:

  {program} run --read-only
      watches the current kubectl context, and writes nothing to it
  {program} run
      runs every Job that has `spec.managedBy: podledger.io/job-controller`
  {program} release --dry-run
      shows the way back out

Or with no cluster at all:

  {program} simulate example
      compares policies on a modelled cluster whose nodes fail
"""


def demo() -> None:
    """Watch Jobs outlive a crash and a bad node get caught, on a throwaway control plane."""
    import asyncio

    from podledger.demo.bad_node import BadNode
    from podledger.demo.stage import Stage
    from podledger.demo.tour import Tour
    from podledger.testing.api import Api
    from podledger.testing.control_plane import ControlPlane

    async def tour(plane: ControlPlane) -> None:
        async with Api(plane) as api:
            stage = Stage(plane, api)
            await Tour(stage).run()
            await BadNode(stage).run()

    print("Starting a real etcd and kube-apiserver on loopback.")
    print("The kubelet is a stand-in: it reports pods as started and ended, and runs nothing.\n")
    sys.stdout.flush()
    with ControlPlane("demo") as plane:
        asyncio.run(tour(plane))
    print(NEXT_STEPS.format(program="podledger" if sys.argv[0].endswith(".py") else sys.argv[0]))
