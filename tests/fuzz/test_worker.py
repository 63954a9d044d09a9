"""What a worker parses: the engine's answers, a step's messages, and folders."""

import contextlib
import io
import json
import socket
import threading

from perdure_worker import _archives
from perdure_worker._agent.effects import EffectPort, Effects
from perdure_worker._agent.memory import Kills
from perdure_worker._agent.protocol.client import Client, LeaseGoneError, RefusedError, UnreachableError
from perdure_worker._secrets.sources import Secrets
from tests.support.damage import damaged, damaged_json

OF_HTTP = (b"\r\n", b"\n", b":", b" ", b"-", b"0", b"9" * 12, b"9" * 30, b"\xff", b"\0", b"[", b"Content-Length: 2\r\n")


def answer(status, kind, body):
    return f"HTTP/1.1 {status} X\r\ncontent-type: {kind}\r\ncontent-length: {len(body)}\r\n\r\n{body}".encode()


def test_a_damaged_answer_is_an_answer_a_refusal_or_none(chances):
    problem = ("application/problem+json", '{"detail": "no"}')
    answers = answer(200, "application/json", '{"leases": []}'), answer(410, *problem), answer(409, *problem)

    def serve(content):
        with server.accept()[0] as connection, contextlib.suppress(OSError):
            connection.recv(9999)
            connection.sendall(content)

    with socket.create_server(("127.0.0.1", 0)) as server:
        client, understood = Client(f"http://127.0.0.1:{server.getsockname()[1]}", None), 0
        for chance in chances(1500):
            (thread := threading.Thread(target=serve, args=[damaged(chance, chance.choice(answers), OF_HTTP)])).start()
            with contextlib.suppress(UnreachableError, RefusedError, LeaseGoneError):
                understood += client.try_once("claim", "key", {}, timeout=60) == {"leases": []}
            thread.join()
    assert understood > 10


def test_a_damaged_message_of_a_step_ends_only_its_own_connection(chances, monkeypatch):
    crashes, calls, port = [], [], EffectPort()
    monkeypatch.setattr(threading, "excepthook", crashes.append)

    def call(route, _):
        calls.append(route)
        return {"verdict": "perform"}

    for chance in chances(500):
        effects = Effects(call, lambda *_: None, Secrets([], {}), Kills(is_in_a_pod=False), lambda _: None)
        number, password = port.open_to(effects).split(":")
        opening = {"password": password, "key": "k", "isCommand": True, "onDoubt": "park", "isIdempotent": False}
        messages = chance.choice(
            [
                [opening, {"result": {"base64": "AA=="}}],
                [opening, {"problem": "is bad", "fix": ""}],
                [{"password": password, "route": "checkpoints/save"}, {"value": 1}],
            ]
        )
        with socket.create_connection(("127.0.0.1", int(number))) as connection, contextlib.suppress(OSError):
            connection.sendall("".join(f"{json.dumps(each)}\n" for each in damaged_json(chance, messages)).encode())
            connection.shutdown(socket.SHUT_WR)
            connection.makefile("rb").read()
        assert [each.exc_value for each in crashes] == []
    assert {"effects/record", "checkpoints/save"} <= set(calls)


def test_a_damaged_folder_is_refused_or_unpacked_and_writes_nothing_outside(chances, tmp_path):
    (source := tmp_path / "source" / ("é" * 90)).mkdir(parents=True)
    (source / "file").write_text("content")
    (source / "twin").hardlink_to(source / "file")
    (source.parent / "link").symlink_to("../outside")
    (source.parent / "linked").write_text("x")
    (outside := tmp_path / "outside").mkdir()
    _archives.pack(source.parent, (archive := io.BytesIO()).write)
    pieces = (
        b"../",
        b"/",
        b"link/",
        b"\0",
        b"\xff",
        b"7",
        b"-",
        b"\x80",
        *(bytes([each]) for each in b"12345xgSLK"),
        b"9" * 12,
    )
    for chance in chances(1000):
        content = bytearray(archive.getvalue())
        for _ in range(chance.randint(1, 3)):
            block = chance.choice([start for start in range(0, len(content), 512) if content[start]])
            at, piece = (
                block + chance.choice([0, 4, 100, 124, 136, 156, 157, 345, chance.randrange(60)]),
                chance.choice(pieces),
            )
            content[at : at + len(piece)] = piece
            if content[block + 257 : block + 262] == b"ustar":
                content[block + 148 : block + 156] = b" " * 8
                content[block + 148 : block + 155] = b"%06o\0" % sum(content[block : block + 512])
        with contextlib.suppress(_archives.BadFolderError, OSError):
            _archives.unpack(io.BytesIO(content).read, tmp_path / "target")
        _archives.remove(tmp_path / "target")
        assert (sorted(each.name for each in tmp_path.iterdir()), [*outside.iterdir()]) == (["outside", "source"], [])
