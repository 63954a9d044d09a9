import asyncio
import signal

from perdure.local.processes import Processes
from tests.support.buckets import free_port


async def test_a_worker_that_has_only_just_started_ends_with_a_command_that_ignores_interrupts(tmp_path):
    ended = asyncio.Queue()
    with (tmp_path / "lock").open("wb") as lock:
        processes = Processes(f"http://127.0.0.1:{free_port()}", tmp_path, lock, grace_period=86_400)
        before = signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:
            await processes.start("worker", "token", ["--pool=warm"], {}, ended.put)
        finally:
            signal.signal(signal.SIGINT, before)
        async with asyncio.timeout(60):
            await processes.aclose()
    assert ended.qsize() == 1
