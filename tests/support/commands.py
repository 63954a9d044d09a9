"""The `perdure` command, as a process."""

import json
import os
import subprocess
import sys
from pathlib import Path

from tests.support.journals import Journal

PERDURE = Path(sys.executable).with_name("perdure")


class Perdure:
    def __init__(self, folder, **env):
        self.folder = folder
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("PERDURE_")} | env

    def write(self, *resources, name="flow.yaml"):
        (self.folder / name).write_text("\n---\n".join(json.dumps(each, indent=1) for each in resources))
        return name

    def start(self, *arguments):
        return subprocess.Popen(
            [PERDURE, *arguments],
            cwd=self.folder,
            env=self.env,
            text=True,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )

    def finish(self, process, status=0, typed=""):
        try:
            out, err = process.communicate(typed, timeout=200)
        finally:
            process.kill()
        assert "Traceback" not in err or "perdure_step.py" in err, err
        assert process.returncode == status, f"{out}\n{err}"
        return subprocess.CompletedProcess(process.args, status, out, err)

    def __call__(self, *arguments, status=0, typed=""):
        return self.finish(self.start(*arguments), status, typed)

    def json(self, *arguments, status=0):
        return json.loads(self(*arguments, "-o", "json", status=status).stdout)

    def journal(self, *arguments):
        return Journal(map(json.loads, self("journal", *arguments, "-o", "json").stdout.splitlines()))
