"""The watches, from kopf. It keeps no state in the objects and adds no finalizers, so uninstalling blocks nothing."""

import asyncio
from collections.abc import Callable, Mapping
from typing import Any

import kopf

from perdure.kube.client import PODS, Object, Resource
from perdure.kube.pod_spec import RUN_UID_LABEL


async def watch(hints: Mapping[Resource, Callable[[Object, bool], None]], until: asyncio.Event) -> None:
    """Pass on each event's object, and whether it was deleted. Also returns on SIGTERM or SIGINT, which kopf hears."""
    registry, settings = kopf.OperatorRegistry(), kopf.OperatorSettings()
    kopf.on.login(registry=registry)(kopf.login_with_service_account)
    for resource, hint in hints.items():
        kopf.on.event(resource.api_version, resource.plural, id=resource.plural, registry=registry)(_handler(hint))
    settings.scanning.disabled = True
    settings.posting.enabled = False
    settings.watching.label_selectors[PODS.api_version, PODS.plural] = RUN_UID_LABEL
    settings.watching.chunk_size = 200
    settings.watching.connect_timeout = 10
    settings.watching.server_timeout = 300
    settings.watching.client_timeout = 330
    # Left to itself kopf names the process after its user, and fails when that has no entry in /etc/passwd.
    identity: Any = "perdure"
    tasks = await kopf.spawn_tasks(
        registry=registry, settings=settings, identity=identity, standalone=True, clusterwide=True
    )
    tasks = [*tasks, asyncio.create_task(until.wait())]
    try:
        ended, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in ended:
            task.result()
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)


def _handler(hint: Callable[[Object, bool], None]) -> Callable[..., Any]:
    async def pass_on(event: Object, **_: object) -> None:
        hint(event["object"], event["type"] == "DELETED")

    return pass_on
