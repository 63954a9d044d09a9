"""The operator's process: `python -m perdure.app.operator`."""

import asyncio
import contextlib
import signal
import sys
from typing import Final

import structlog

from perdure import __version__
from perdure.api import monitoring, server
from perdure.app import event_loop, logging
from perdure.app.replica import Replica
from perdure.app.settings import OperatorSettings
from perdure.chaos.hooks import FaultHooks
from perdure.engine.engine import Engine, open_engine
from perdure.engine.files.storage import FileSettings
from perdure.kube.client import Client
from perdure.primitives.problems import InvalidError, errors
from perdure.spec.fields.pod import Pod
from perdure.spec.validation import shapes
from perdure.store.database import UnavailableError, with_tls
from perdure.store.files.buckets import BucketOptions
from perdure.store.files.uploads import Caps

_API_PORT: Final = 8080
_TLS_PORT: Final = 8443
_MONITORING_PORT: Final = 9090
_log = structlog.get_logger("perdure")


async def operate(settings: OperatorSettings) -> None:
    started: Replica | None = None
    async with contextlib.AsyncExitStack() as stack:
        enter = stack.enter_async_context
        await enter(server.serving(monitoring.application(lambda: started), server.listen("", _MONITORING_PORT)))
        engine = await _wait_for_postgres(settings, stack)
        if settings.tracing_endpoint:
            from perdure.engine.tracing import Tracing

            stack.callback(Tracing(engine, settings.tracing_endpoint).close)
        replica = Replica(settings, engine, await enter(Client.in_a_pod()))
        await enter(replica.serving(_API_PORT, _TLS_PORT))
        started = replica
        _log.info("the operator is ready", version=__version__)
        # Starting afresh is what migrates an emptied database, and finds the journals that have lost events.
        await replica.lease_monitor.is_rewound.wait()
        _log.warning("the database was emptied or restored, so the operator restarts")


async def _wait_for_postgres(settings: OperatorSettings, stack: contextlib.AsyncExitStack) -> Engine:
    url = with_tls(settings.database_url, settings.database_authority)
    while True:
        try:
            opening = open_engine(
                url,
                driver="operator",
                heartbeat=settings.heartbeat,
                chaos=FaultHooks,
                is_pooled=settings.pgbouncer,
                files=_file_settings(settings),
            )
            return await stack.enter_async_context(opening)
        except UnavailableError as error:
            _log.warning("waiting for Postgres", error=str(error))
            await asyncio.sleep(1)


def _file_settings(settings: OperatorSettings) -> FileSettings:
    """By default files may take a quarter of Postgres's disk, and those of one namespace half of that."""
    total = settings.postgres_storage // 4 if settings.files_max_size is None else settings.files_max_size
    share = total // 2 if settings.files_max_size_per_namespace is None else settings.files_max_size_per_namespace
    authority = settings.files_authority.read_text(encoding="utf-8") if settings.files_authority else None
    bucket = BucketOptions(settings.files_endpoint, settings.files_region, authority)
    return FileSettings(settings.files_url, bucket, caps=Caps(total, share))


async def _until_terminated(settings: OperatorSettings) -> None:
    operating = asyncio.create_task(operate(settings))
    signal.signal(signal.SIGTERM, lambda *_: operating.get_loop().call_soon_threadsafe(operating.cancel))
    with contextlib.suppress(asyncio.CancelledError):
        await operating
    _log.info("the operator has shut down")


if __name__ == "__main__":
    chosen = OperatorSettings()
    if problems := errors(shapes.read(Pod, chosen.pod_defaults)[1]):
        sys.exit(f"the Helm value podDefaults is invalid: {InvalidError(problems)}")
    logging.as_json(chosen.log_level)
    event_loop.run(_until_terminated(chosen))
