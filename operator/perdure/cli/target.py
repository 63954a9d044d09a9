"""The options that say whose runs a command is about."""

from dataclasses import dataclass
from typing import Annotated

from typer import Option

Namespace = Annotated[str | None, Option("--namespace", "-n", help="By default that of the kubeconfig's context.")]
Context = Annotated[str | None, Option("--context", help="A context of the kubeconfig.")]
Server = Annotated[
    str | None,
    Option("--server", envvar="PERDURE_SERVER", metavar="URL", help="The operator's API, if not through the cluster."),
]
Local = Annotated[bool, Option("--local", help="Use the runs of this machine, not those of a cluster.")]


@dataclass(frozen=True, slots=True)
class Target:
    namespace: Namespace = None
    context: Context = None
    server: Server = None
    is_local: Local = False
