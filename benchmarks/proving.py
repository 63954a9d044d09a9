"""What do Tests and exploring cost, beside a plain run? Each figure is of the whole command."""

import os
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.figures import Comparison
from tests.support import ROOT
from tests.support.builders import flow, http, resource, sh, value, wait
from tests.support.commands import PERDURE, Perdure

ROUNDS = 3
ORDER = ROOT / "examples" / "order.yaml"
PAID = {"step": "pay", "output": {"body": {"id": 1}}}


def suite(count: int, *, is_slow: bool = False, is_mocked: bool = False) -> list[object]:
    """Each Test has a value, a mocked payment and a script."""
    pay = http(
        "pay", "http://pay.example", method="POST", step={"retry": {"maxAttempts": 2, "delay": "1h", "maxDelay": "1h"}}
    )
    first = wait("first", "3d") if is_slow else value("first", 1)
    spec = flow(first, pay | {"needs": ["first"]}, sh("note", "true", needs=["pay"]))
    mocks = [PAID, *[{"step": "pay", "attempt": 1, "error": "503"}] * is_slow, *[{"step": "note"}] * is_mocked]
    tests = (resource("Test", f"t{n}", {"workflow": "flow", "mocks": mocks}) for n in range(count))
    return [resource("Workflow", "flow", spec), *tests]


def compare(perdure: Perdure, title: str, commands: dict[str, list[str | Path]]) -> None:
    seconds = Comparison(title, "seconds")
    for _ in range(ROUNDS):
        for name, arguments in commands.items():
            began = time.perf_counter()
            subprocess.run([PERDURE, *arguments], cwd=perdure.folder, env=perdure.env, check=True, capture_output=True)
            seconds.add(name, time.perf_counter() - began)
    print(f"{seconds}\n", flush=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        perdure = Perdure(Path(folder), PERDURE_HOME=os.fspath(Path(folder, "home")))
        perdure.finish(perdure.start("run", ORDER))
        explore: list[str | Path] = ["chaos", ORDER, "--explore", "--yes"]
        compare(perdure, "The order example", {"`perdure run`": ["run", ORDER], "Exploring its 20 points": explore})
        suites = {
            "One": suite(1),
            "One with a wait of three days and an hour of backoff": suite(1, is_slow=True),
            "A hundred": suite(100),
            "A hundred with the script mocked too": suite(100, is_mocked=True),
        }
        files = {name: perdure.write(*each, name=f"{n}.yaml") for n, (name, each) in enumerate(suites.items())}
        compare(perdure, "Tests", {name: ["test", file] for name, file in files.items()})


if __name__ == "__main__":
    main()
