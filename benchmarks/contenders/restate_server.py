"""One Restate server with its default storage, on loopback and with no telemetry. A step calls another handler.

As it starts, the server asks GitHub for its latest release, and no setting prevents that. So all of this runs in a
network namespace that has only loopback.
"""

import asyncio
import contextlib
import os
import subprocess
import sys

import aiohttp
import restate
from hypercorn.asyncio import serve
from hypercorn.config import Config

from benchmarks.contenders import measure

HOST = "127.0.0.1"
_ISOLATED = ("unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@" isolated', "sh")
bench = restate.Service("bench")


@bench.handler()
async def empty(_: restate.Context) -> None:
    pass


@bench.handler()
async def chain(ctx: restate.Context, steps: int) -> None:
    for _ in range(steps):
        await ctx.service_call(empty, None)


@bench.handler()
async def effects(ctx: restate.Context, count: int) -> None:
    async def nothing() -> None:
        pass

    for number in range(count):
        await ctx.run_typed(str(number), nothing)


async def main(folder: str) -> None:
    ingress, admin, service = 8080, 9070, 9080
    settings = {
        "DO_NOT_TRACK": "1",
        "RESTATE_DISABLE_TELEMETRY": "true",
        "RESTATE_LISTEN_MODE": "tcp",
        "RESTATE_BIND_IP": HOST,
        "RESTATE_ADVERTISED_HOST": HOST,
        "RESTATE_LOG_FILTER": "restate=error",
    }
    config = Config.from_mapping(bind=f"{HOST}:{service}", loglevel="ERROR", h2_max_concurrent_streams=2**31 - 1)
    config.keep_alive_max_requests = config.h2_max_concurrent_streams
    is_over = asyncio.Event()
    async with contextlib.AsyncExitStack() as stack:
        command = ["restate-server", "--no-logo", "--base-dir", folder]
        server = await asyncio.create_subprocess_exec(*command, env=os.environ | settings, stdout=subprocess.DEVNULL)
        stack.push_async_callback(server.wait)
        stack.callback(server.terminate)
        tasks = await stack.enter_async_context(asyncio.TaskGroup())
        tasks.create_task(serve(restate.app([bench]), config, shutdown_trigger=is_over.wait))
        stack.callback(is_over.set)
        http = await stack.enter_async_context(aiohttp.ClientSession(raise_for_status=True))

        async def post(port: int, path: str, body: object) -> None:
            async with http.post(f"http://{HOST}:{port}/{path}", json=body) as reply:
                await reply.read()

        async def once_it_answers(port: int, path: str, body: object) -> None:
            async with asyncio.timeout(60):
                while True:
                    with contextlib.suppress(aiohttp.ClientError):
                        return await post(port, path, body)
                    await asyncio.sleep(0.2)

        async def run_chains(runs: int, steps: int) -> None:
            await asyncio.gather(*(post(ingress, "bench/chain", steps) for _ in range(runs)))

        await once_it_answers(admin, "deployments", {"uri": f"http://{HOST}:{service}"})
        await once_it_answers(ingress, "bench/chain", 1)
        await measure(run_chains, lambda count: post(ingress, "bench/effects", count))


if __name__ == "__main__":
    if sys.argv[2:] != ["isolated"]:
        os.execvp(_ISOLATED[0], [*_ISOLATED, *sys.orig_argv])
    asyncio.run(main(sys.argv[1]))
