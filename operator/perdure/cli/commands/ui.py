"""`perdure ui`: the dashboard on loopback, with this command's own way to the API behind it."""

import asyncio
import webbrowser

from perdure.api import server
from perdure.cli import terminal
from perdure.cli.client import connect
from perdure.cli.errors import BadInputError
from perdure.cli.target import Target
from perdure.core.views import Count
from perdure.web import app
from perdure.web.auth import LoopbackGate


async def ui(target: Target, port: int, opens_a_browser: bool) -> None:
    try:
        listener = server.listen("127.0.0.1", port)
    except OSError as error:
        raise BadInputError(f"cannot listen on port {port}: {error.strerror}") from None
    with listener:
        gate = LoopbackGate(listener.getsockname()[1])
        async with (
            connect(target, reads_workflows=True) as api,
            server.serving(app.standalone(api.http, gate), listener),
        ):
            # What is wrong with the kubeconfig or the rights is better said here than in a browser.
            await api.get(Count, "dead-letters/count")
            terminal.say(gate.address(api.namespace))
            terminal.note("the dashboard is at that address until you press Ctrl-C. Whoever has it acts as you")
            if opens_a_browser:
                await asyncio.to_thread(webbrowser.open, gate.address_for_one_use(api.namespace))
            await asyncio.Future()
