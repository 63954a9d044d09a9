"""Every variable that Perdure reads. Each field is `PERDURE_` and its name in capitals."""

from datetime import timedelta
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, ByteSize, Field
from pydantic_settings import BaseSettings, SettingsConfigDict

from perdure.primitives.times import parse_duration
from perdure.primitives.values import Json


def parse_heartbeat(value: object) -> float:
    if not 0.1 <= (seconds := parse_duration(value)) <= 60:
        raise ValueError("must be between 100ms and 1m")
    return seconds


Lifetime = Annotated[
    timedelta | None, BeforeValidator(lambda value: value and timedelta(seconds=parse_duration(value)))
]


Size = Annotated[ByteSize, BeforeValidator(lambda quantity: f"{quantity}B")]
"""From a quantity such as 2Gi."""


class _Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="PERDURE_", env_ignore_empty=True, hide_input_in_errors=True)


class CliSettings(_Settings):
    home: Path = Field(default_factory=lambda: Path.home() / ".local" / "share" / "perdure")
    database_url: str | None = None
    operator_namespace: str = "perdure-system"
    token: str | None = None


class OperatorSettings(_Settings):
    """The chart sets these."""

    database_url: str
    database_authority: Path | None = None
    pgbouncer: bool
    replica: str
    namespace: str
    namespaces: list[str]
    runs_in_own_namespace: bool
    server: str
    """The address that workers use, which has the certificate in `tls_folder`."""
    tls_folder: Path
    api_server: str
    """The address for Ingresses and webhooks, which has TLS only with an `api_tls_folder`."""
    api_tls_folder: Path | None = None
    sso_header: str | None = None
    """Where an authenticating proxy puts the user's token. None turns single sign-on off."""
    sso_sign_out_url: str
    tracing_endpoint: str | None = None
    worker_image: str
    worker_pull_policy: str
    worker_pull_secrets: list[str]
    worker_resources: dict[str, Json]
    pod_defaults: dict[str, Json]
    images: dict[str, dict[str, list[str]]]
    registries: dict[str, dict[str, str]]
    propagate_labels: list[str]
    fixed_user_ids: bool
    heartbeat: Annotated[float, BeforeValidator(parse_heartbeat)]
    max_pods: int
    max_pods_per_namespace: int
    keep_runs: Lifetime = None
    keep_journals: Lifetime = None
    keep_files: Lifetime = None
    postgres_storage: Size
    files_max_size: Size | None = None
    files_max_size_per_namespace: Size | None = None
    files_url: str | None = None
    files_endpoint: str | None = None
    files_region: str | None = None
    files_authority: Path | None = None
    engine_faults: bool
    log_level: Literal["debug", "info", "warning", "error"]
