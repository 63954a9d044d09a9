"""Creates the Pod for a launch, and tells the refusals that pass from those that last."""

import re
from typing import Final

from perdure.engine.engine import Engine
from perdure.engine.ports import CannotStartError, Launch, NotYetError
from perdure.kube import pod_spec
from perdure.kube.client import PODS, ApiError, Client
from perdure.kube.pod_spec import Installation
from perdure.store import workers

# Until Kubernetes has noticed a dead node for itself.
_AVOID_SECONDS: Final = 120
_PASSING: Final = re.compile(
    r"exceeded quota|status unknown for quota|serviceaccount \S+ not found|being terminated|cannot create resource"
)


class PodLauncher:
    def __init__(self, cluster: Client, engine: Engine, installation: Installation) -> None:
        self._cluster = cluster
        self._engine = engine
        self._installation = installation

    async def launch(self, launch: Launch) -> None:
        silent_nodes = await workers.silent_nodes(self._engine.db, self._engine.driver, _AVOID_SECONDS)
        pod = pod_spec.build(launch, self._installation, silent_nodes)
        try:
            await self._cluster.send("POST", PODS.path(launch.run.namespace), pod, fieldValidation="Strict")
        except ConnectionError as error:
            raise NotYetError(str(error)) from error
        except ApiError as error:
            if error.reason == "AlreadyExists":
                return
            cause = str(error).removeprefix(f'pods "{launch.name}" is forbidden: ')
            if error.status in (401, 404, 409) or (error.status == 403 and _PASSING.search(cause)):
                raise NotYetError(f"waiting for quota ({cause})" if "quota" in cause else cause) from None
            raise CannotStartError(f"Kubernetes refused the Pod: {cause}") from None
