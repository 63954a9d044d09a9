"""`save` and `load` with real workers, which here share one file system."""

import hashlib
import os
from pathlib import Path

import pytest

from perdure.cli import transfers
from tests.support.builders import flow, from_secret, handler, loop, pool, py, secret, sh
from tests.support.postgres import sql
from tests.support.waiting import eventually

ONCE = {"retry": {"maxAttempts": 1}}
FILE = {"params": {"code": {"type": "file"}}}


def printing(name, script, **fields):
    return {"name": name, "run": {"script": script, "output": "stdout", "format": "text"}, **fields}


def saved(step, key="it"):
    return f"${{{{ steps.{step}.files.{key} }}}}"


@pytest.mark.parametrize("where", [{}, {"pool": "warm"}], ids=["in processes", "in a pool"])
async def test_parallel_steps_that_use_the_same_paths_keep_their_own_files_and_leave_none(laptop, tmp_path, where):
    rows, part = str(tmp_path / "rows.csv"), "part.csv"
    cut = sh(
        "cut",
        f'touch {part}; awk "NR % 3 == $N" {rows} >>{part}; rm {rows}',
        env={"N": "${{ index }}"},
        load={rows: saved("extract")},
        save={"it": part},
    )
    run = await laptop.run(
        flow(
            sh("extract", f"seq 400000 >{rows}", save={"it": rows}),
            loop("each", cut, count=3, parallelism=3, output=saved("cut")),
            printing(
                "merge",
                'cd "$PERDURE_FILES"; ls in; sort -n in/* | sha256sum',
                load={"$PERDURE_FILES/in": "${{ steps.each.output }}"},
            ),
            defaults=where,
            output=["${{ steps.merge.output }}", saved("extract")],
        ),
        pool(slots=3),
    )
    content = "".join(f"{number}\n" for number in range(1, 400_001)).encode()
    digest = hashlib.sha256(content).hexdigest()
    assert run.output == [
        f"part-0.csv\npart-1.csv\npart-2.csv\n{digest}  -",
        {"name": "rows.csv", "sha256": digest, "size": len(content)},
    ]
    assert [each.name for each in tmp_path.iterdir()] == ["home"]
    assert len(list((tmp_path / "home" / "files").iterdir())) == 4


async def test_a_folder_a_program_an_empty_file_and_a_map_of_them_arrive_as_they_were(laptop):
    make = (
        "mkdir -p site/empty; ln -s ../tool site/link; printf '#!/bin/sh\\necho ran' >tool; chmod +x tool; : >nothing"
    )
    everything = {"in": "${{ steps.make.files }}", "none": "${{ [] }}"}
    run = await laptop.run(
        flow(
            sh("make", make, save={"site": "site", "tool": "./tool", "nothing": "nothing"}),
            printing("use", "find in none | sort; in/site/link; wc -c <in/nothing", load=everything),
            output="${{ steps.use.output }}",
        )
    )
    names = ["in", "in/nothing", "in/site", "in/site/empty", "in/site/link", "in/tool", "none"]
    assert run.output.split() == [*names, "ran", "0"]


async def test_a_load_never_replaces_a_file_of_the_users_and_a_save_never_removes_one(laptop):
    Path("mine").write_text("precious")
    run = await laptop.run(
        flow(sh("make", "true", save={"it": "mine"}), sh("use", "true", load={"mine": saved("make")}))
    )
    assert ("something is there already" in run.error, Path("mine").read_text()) == (True, "precious")
    assert "mine was there before the step" in await run.log("make")


async def test_a_missing_file_fails_the_step_for_good_although_an_earlier_attempt_left_one(laptop):
    script = 'if [ "$PERDURE_ATTEMPT" = 1 ]; then echo half >out; exit 1; fi'
    run = await laptop.run(flow(sh("make", script, save={"it": "out"}, retry={"delay": 0})))
    assert run.error == 'task "make" failed: cannot save "it": the step left nothing at out'
    assert len(run.journal.all("TASK_FAILED")) == 2


async def test_a_worker_that_is_killed_in_mid_upload_leaves_neither_bytes_nor_a_path(laptop, tmp_path, database):
    script = 'if [ "$PERDURE_ATTEMPT" = 1 ]; then truncate -s 100G out; else echo whole >>out; fi'
    async with laptop.running(flow(sh("make", script, save={"it": "out"}), output=saved("make"))) as run:
        await eventually(lambda: any(each.stat().st_size for each in tmp_path.glob("home/files/*")))
        run.agent().kill()
        await run.ended()
    assert (run.output["size"], sql(database, "SELECT size FROM perdure.files")) == (6, [(6,)])
    assert [each.read_text() for each in tmp_path.glob("home/files/*")] == ["whole\n"]


async def test_a_cancel_stops_an_upload(laptop, tmp_path):
    async with laptop.running(flow(sh("make", "truncate -s 100G out", save={"it": "out"}))) as run:
        await eventually(lambda: list(tmp_path.glob("home/files/*")))
        await run.cancel()
        assert (await run.ended()).phase == "CANCELLED"
    assert [*tmp_path.glob("home/files/*"), *tmp_path.glob("out")] == []


@pytest.mark.parametrize("damage", ["printf X | dd conv=notrunc bs=1 seek=600 of=", "truncate -s 700 ", "rm "])
@pytest.mark.parametrize("make", ["seq 1000 >out", "mkdir out; seq 1000 >out/rows"])
async def test_corrupt_content_fails_the_step_that_loads_it_before_that_starts(laptop, make, damage):
    run = await laptop.run(
        flow(
            sh("make", make, save={"it": "out"}),
            sh("damage", f"{damage}$(echo home/files/*)", needs=["make"]),
            sh("pay", "touch paid", needs=["damage"], load={"in": saved("make")}, sideEffects=True),
        )
    )
    assert run.error.startswith('task "pay" failed: cannot load "out", which is corrupt')
    assert [Path("paid").exists(), Path("in").exists(), "unknown" in run.error] == [False] * 3


async def test_a_file_that_holds_a_credential_is_not_saved(laptop):
    token = "ghp_" + os.urandom(12).hex()
    env = {"TOKEN": from_secret("git", "token"), "PASSWORD": from_secret("git", "password")}
    across_two_parts = 'head -c 1048570 /dev/zero >out; echo "$TOKEN" >>out'
    run = await laptop.run(
        flow(
            sh("dump", "echo owner postgres >dump", env=env, save={"it": "dump"}),
            sh("clone", across_two_parts, env=env, save={"it": "out"}, needs=["dump"]),
        ),
        secret("git", token=token, password="postgres"),
    )
    assert run.error.startswith('task "clone" failed: cannot save "it", which holds the Secret in $TOKEN. Leave it out')


async def test_files_may_come_from_and_go_to_the_workspace_where_they_stay(laptop):
    there = "$PERDURE_WORKSPACE/copy"
    run = await laptop.run(
        flow(
            sh("make", "echo kept >out", save={"it": "out"}),
            sh("place", "true", load={there: saved("make")}, save={"it": there}),
            printing("read", f'cat "{there}"', needs=["place"]),
            workspace={},
            output=["${{ steps.read.output }}", "${{ steps.place.files.it.sha256 == steps.make.files.it.sha256 }}"],
        )
    )
    assert run.output == ["kept", True]


@pytest.mark.parametrize(
    "how",
    [
        {"python": {"handler": "lib:main", "code": saved("make")}},
        {"load": {"code": saved("make")}, "env": {"PYTHONPATH": "code"}},
    ],
)
async def test_a_pool_runs_the_code_that_each_task_loads(laptop, how):
    source = 'mkdir src; echo "def main(ctx): return $N" >src/lib.py'
    make = sh("make", source, env={"N": "${{ item }}"}, save={"it": "src"})
    each = loop("each", make, handler("call", "lib:main") | how, over=[1, 2, 1, 3])
    run = await laptop.run(flow(each, defaults={"pool": "warm"}, output="${{ steps.each.output }}"), pool())
    assert run.output == [1, 2, 1, 3], run.error


async def test_one_uploaded_module_can_be_imported(laptop):
    Path("tools.py").write_text("ANSWER = 42")
    code = (await transfers.upload(laptop.api, "code", "tools.py")).model_dump()
    step = py("a", "import tools\ndef main(ctx): return tools.ANSWER")
    step["python"]["code"] = "${{ params.code }}"
    Path("tools.py").unlink()
    assert (await laptop.run(flow(step, output="${{ steps.a.output }}", **FILE), code=code)).output == 42


async def test_paths_are_relative_to_a_working_directory_which_may_be_loaded_itself(laptop):
    make = sh("make", "mkdir src; echo built >src/rows", save={"it": "src"})
    make["run"]["workingDir"] = "$PERDURE_FILES"
    use = printing("use", "cat rows", load={"$PERDURE_FILES/copy": saved("make")}, save={"it": "rows"})
    use["run"]["workingDir"] = "$PERDURE_FILES/copy"
    run = await laptop.run(flow(make, use, output=["${{ steps.use.output }}", "${{ steps.use.files.it.size }}"]))
    assert run.output == ["built", 6]
