import asyncio

import pytest
from fastapi import FastAPI, Response
from fastapi.responses import StreamingResponse

from perdure.api.server import listen, serving


@pytest.fixture
async def ask():
    async def never():
        await asyncio.Event().wait()
        yield b""

    async def ask(path):
        reader, writer = await asyncio.open_connection(*address)
        writers.append(writer)
        writer.write(f"GET {path} HTTP/1.1\r\nHost: test\r\nConnection: close\r\n\r\n".encode())
        return reader

    app, listener, writers = FastAPI(), listen("127.0.0.1", 0), []
    address = listener.getsockname()
    app.add_api_route("/silent", lambda: StreamingResponse(never()))
    app.add_api_route("/pieces", lambda: StreamingResponse(iter([b"a", b"b", b"c"])))
    app.add_api_route("/empty", lambda: Response(status_code=204))
    async with serving(app, listener):
        yield ask
        for writer in writers:
            writer.close()


async def test_a_head_does_not_wait_for_a_body_that_is_slow_to_come(ask):
    assert await (await ask("/silent")).readline() == b"HTTP/1.1 200 OK\r\n"


@pytest.mark.parametrize(("path", "end"), [("/pieces", b"1\r\na\r\n1\r\nb\r\n1\r\nc\r\n0\r\n\r\n"), ("/empty", b"")])
async def test_all_that_was_written_arrives_before_the_connection_closes(ask, path, end):
    head, _, body = (await (await ask(path)).read()).partition(b"\r\n\r\n")
    assert (head[:10], body) == (b"HTTP/1.1 2", end)
