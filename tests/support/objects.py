"""Kubernetes objects as the API server gives them, and an installation to build Pods for."""

import asyncio
import copy
import os
from pathlib import Path

from perdure.kube.pods.template import Installation

INSTALLATION = Installation("https://perdure", "worker", "IfNotPresent", [], {}, Path(os.devnull))


def run_object(name="r", *, spec=None, status=None, **metadata):
    about = {"namespace": "shop", "name": name, "uid": f"uid-{name}", "generation": 1, "resourceVersion": "1"}
    about |= {"creationTimestamp": "2030-01-01T00:00:00Z"} | metadata
    return {"metadata": about, "spec": spec or {}} | ({"status": status} if status else {})


def true_conditions(status):
    return {each.type for each in status.conditions if each.status == "True"}


class Leases:
    """As much of the API server as a `ProgressMark` calls, where there is no cluster."""

    def __init__(self, moment=lambda: asyncio.sleep(0)):
        self.lease = None
        self._moment = moment

    async def get(self, _):
        await self._moment()
        return copy.deepcopy(self.lease)

    async def create_once(self, _, namespace, body):
        self.lease = self.lease or {"metadata": body["metadata"] | {"namespace": namespace, "resourceVersion": 1}}
        return await self.get(None)

    async def change(self, _, path, patch):
        await self._moment()
        if (
            not self.lease
            or (about := self.lease["metadata"])["resourceVersion"] != patch["metadata"]["resourceVersion"]
        ):
            return None
        about["annotations"] = about.get("annotations", {}) | patch["metadata"]["annotations"]
        about["resourceVersion"] += 1
        return await self.get(path)
