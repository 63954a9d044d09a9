"""The examples that pass files, on a laptop."""

import json
import os
import shutil
from pathlib import Path

from perdure.local.postgres_supervisor import _command
from tests.support import ROOT, sales
from tests.support.builders import secret
from tests.support.postgres import sql

EXAMPLES = ROOT / "examples"


def test_the_etl_reports_what_the_database_says(perdure, database):
    sql(database, "CREATE TABLE sales (day date, region text, cents int)")
    sql(database, sales.FILL)
    perdure.env["PATH"] += os.pathsep + str(Path(_command("psql")[-1]).parent)
    password = perdure.write(secret("shop-database", password="only-an-example"))
    perdure("run", EXAMPLES / "etl.yaml", password, "-p", f"database={database}")
    perdure("files", "etl-1", "--local", "--to", "out")
    assert (perdure.folder / "out/extract/sales.csv").stat().st_size > sales.LEAST_BYTES
    assert (perdure.folder / "out/merge/report.csv").read_text().split() == [
        row for [row] in sql(database, sales.REPORT)
    ]


def test_the_sweep_finds_the_line_and_fits_again_only_what_is_new(perdure):
    def sweep(name, *flags):
        done = perdure("run", EXAMPLES / "sweep/sweep.yaml", "--name", name, "-p", "code=src", *flags)
        started = perdure.journal(name, "--local").all("TASK_STARTED")
        return json.loads(done.stdout), sum(event["task"].endswith(".fit") for event in started)

    shutil.copytree(EXAMPLES / "sweep/src", perdure.folder / "src")
    best, fits = sweep("first")
    assert (best["rate"], best["slope"], best["offset"], fits) == (0.3, 3, 1, 3)
    assert sweep("second", "-p", "rates=[0.3, 0.02]") == (best, 1)
    code = perdure.folder / "src/line/fit.py"
    code.write_text(code.read_text().replace("500", "5"))
    worse, fits = sweep("third")
    assert (worse["loss"] > best["loss"], fits) == (True, 3)
