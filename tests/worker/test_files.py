"""`save` and `load` with real workers, which here share one file system."""

import dataclasses
import hashlib
import os
import sys
from pathlib import Path

import pytest

from perdure.cli import transfers
from perdure.primitives.limits import MIB
from perdure.store.files.uploads import Caps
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
        flow(sh("make", "printf precious >mine", save={"it": "mine"}), sh("use", "true", load={"mine": saved("make")}))
    )
    assert ("something is there already" in run.error, Path("mine").read_text()) == (True, "precious")


async def test_a_file_that_the_step_has_not_written_is_not_taken_for_its_own(laptop):
    Path("old").write_text("stale")
    lenient = giving("true", {"n": {"path": "old", "default": 0}}, {"save": {"it": {"path": "old", "optional": True}}})
    strict = sh("b", "cat old", save={"it": "old"}, continueOnFailure=True)
    run = await laptop.run(flow(lenient, strict, output="${{ [steps.a.output.n, steps.a.files.it, steps.b.error] }}"))
    assert run.output == [
        0,
        None,
        f'cannot save "it": the step did not write {Path.cwd()}/old, which was there before it',
    ]


async def test_a_step_does_not_start_if_the_folder_that_it_saves_holds_files(laptop):
    first = sh("first", "mkdir out; touch out/data out/notes", save={"it": "out/data"})
    run = await laptop.run(flow(first, sh("second", "touch out/model", save={"it": "out"}, needs=["first"])))
    assert ("/out holds files already" in run.error, list(Path("out").iterdir())) == (True, [Path("out/notes")])


@pytest.mark.parametrize("where", [{}, {"pool": "warm"}], ids=["in processes", "in a pool"])
async def test_the_folders_around_a_path_go_with_the_last_attempt_that_uses_them(laptop, where):
    Path("mine").mkdir()
    slow = sh("slow", "mkdir -p mine/out/a; touch began; until [ -e go ]; do sleep 0.02; done; touch mine/out/a/slow")
    quick = sh("quick", "until [ -e began ]; do sleep 0.02; done; touch mine/out/a/quick")
    steps = (each | {"save": {"it": f"mine/out/a/{each['name']}"}, **ONCE} for each in (slow, quick))
    go = sh("go", "touch go", load={"mine/in/it": saved("quick")})
    run = await laptop.run(flow(*steps, go, defaults=where), pool(slots=2))
    assert (run.error, list(Path("mine").iterdir())) == (None, [])


async def test_a_folder_that_was_there_empty_passes_nothing_from_one_task_to_the_next(laptop):
    Path("out").mkdir()
    make = sh("make", 'touch "out/$N"', env={"N": "${{ item }}"}, save={"it": "out"})
    look = printing("look", 'ls "$PERDURE_FILES/in"', load={"$PERDURE_FILES/in": saved("make")})
    run = await laptop.run(flow(loop("each", make, look, over=["a", "b"]), output="${{ steps.each.output }}"))
    assert (run.output, list(Path("out").iterdir())) == (["a", "b"], [])


async def test_a_load_into_a_folder_that_was_there_empty_is_retried_after_its_worker_is_killed(laptop):
    Path("in").mkdir()
    script = 'if [ "$PERDURE_ATTEMPT" = 1 ]; then touch in/half began; sleep 600; fi; ls in'
    steps = sh("make", "echo a >a", save={"it": "a"}), printing("use", script, load={"in": [saved("make")]})
    async with laptop.running(flow(*steps, output="${{ steps.use.output }}")) as run:
        await eventually(Path("began").exists)
        run.agent().kill()
        await run.ended()
    assert (run.output, list(Path("in").iterdir())) == ("a", []), run.error


async def test_a_path_that_another_runs_killed_worker_had_is_set_aside_since_the_user_may_have_taken_it(laptop):
    async with laptop.running(flow(sh("a", "touch out; sleep 600", save={"it": "out"}, retry={"maxLosses": 0}))) as run:
        await eventually(Path("out").exists)
        run.agent().kill()
        await run.ended()
    Path("out").write_text("precious")
    run = await laptop.run(flow(sh("a", "echo new >>out", save={"it": "out"}), output=saved("a")))
    assert (run.output["size"], [each.read_text() for each in Path().glob("out*")]) == (4, ["precious"])
    assert "out.left-" in await run.log("a")


async def test_a_file_that_changes_while_it_is_saved_fails_the_step(laptop, tmp_path, monkeypatch):
    put = laptop.engine.files.put

    async def put_and_change(*part):
        with (tmp_path / "out").open("r+b") as file:
            file.write(b"changed")
        await put(*part)

    monkeypatch.setattr(laptop.engine.files, "put", put_and_change)
    run = await laptop.run(flow(sh("make", "truncate -s 8M out; touch -t 200101010000 out", save={"it": "out"})))
    assert "out: it changed while it was read" in run.error


@pytest.mark.parametrize(
    ("script", "path", "told"),
    [
        ("true", "x" * 300, "File name too long"),
        ("mkdir out; mkfifo out/$(printf 'a\\377')", "out", "which is a socket, a pipe or a device"),
    ],
    ids=["too long", "not UTF-8"],
)
async def test_an_odd_name_is_a_failure_of_the_step_and_not_of_its_worker(laptop, script, path, told):
    run = await laptop.run(flow(sh("make", script, save={"it": path}, retry={"maxLosses": 0})))
    assert told in run.error


async def test_a_full_store_fails_the_step_that_saves_and_no_other(laptop):
    files = laptop.engine.files
    files.settings = dataclasses.replace(files.settings, folder=None, caps=Caps(total=8 * MIB, share=2 * MIB))
    run = await laptop.run(
        flow(
            sh("large", "mkdir out; seq 1000000 >out/rows", save={"it": "out"}, continueOnFailure=True),
            sh("small", "seq 250000 >rows", save={"it": "rows"}, needs=["large"]),
            output=["${{ steps.large.error }}", "${{ steps.small.status }}"],
        )
    )
    assert ("Helm value files.maxSizePerNamespace" in run.output[0], run.output[1]) == (True, "SUCCEEDED")
    assert len(run.journal.all("TASK_FAILED")) == 1


async def test_the_attempts_own_folder_is_empty_whatever_was_left_in_its_slot(laptop):
    litter = sh("litter", 'mkdir -p "$(dirname "$PERDURE_INPUT")/files/left"')
    look = printing("look", 'ls "$PERDURE_FILES"', load={"$PERDURE_FILES/in": "${{ [] }}"}, needs=["litter"])
    run = await laptop.run(
        flow(litter, look, defaults={"pool": "warm"}, output="${{ steps.look.output }}"), pool(slots=1)
    )
    assert run.output == "in"


async def test_a_missing_file_fails_the_step_for_good_although_an_earlier_attempt_left_one(laptop):
    script = 'if [ "$PERDURE_ATTEMPT" = 1 ]; then echo half >out; exit 1; fi'
    run = await laptop.run(flow(sh("make", script, save={"it": "out"}, retry={"delay": 0})))
    assert run.error == f'task "make" failed: cannot save "it": the step left nothing at {Path.cwd()}/out'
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


async def test_a_folder_in_the_workspace_keeps_what_it_held_and_the_log_says_so(laptop):
    use = printing("use", 'ls "$PERDURE_WORKSPACE/in" | xargs', load={"$PERDURE_WORKSPACE/in": [saved("make")]})
    make = sh("make", 'mkdir "$PERDURE_WORKSPACE/in"; touch "$PERDURE_WORKSPACE/in/old" new', save={"it": "new"})
    run = await laptop.run(flow(make, use, workspace={}, output="${{ steps.use.output }}"))
    assert (run.output, "$PERDURE_WORKSPACE/in is not empty" in await run.log("use")) == ("new old", True)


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


async def test_a_loaded_module_is_not_taken_for_the_last_one_at_its_path(laptop):
    """Python knows its bytecode by the source's size and second, and in a pool two attempts may share a second."""
    make = sh("make", 'echo "print($N)" >made.py', env={"N": "${{ item }}"}, save={"it": "made.py"})
    script = f"touch -t 200101010000 rate.py; {sys.executable} -E -c 'import rate'"
    each = loop("each", make, printing("use", script, load={"rate.py": saved("make")}), over=[1, 2])
    assert (await laptop.run(flow(each, output="${{ steps.each.output }}"))).output == ["1", "2"]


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


async def test_an_optional_file_that_is_missing_is_null(laptop):
    save = {name: {"path": name, "optional": True} for name in ("made", "absent")}
    run = await laptop.run(flow(sh("a", "echo a >made", save=save), output="${{ steps.a.files }}"))
    assert (run.output["made"]["size"], run.output["absent"]) == (2, None)


async def test_text_and_a_reference_that_is_written_out_are_loaded(laptop):
    field = "${{{{ steps.make.files.it.{} }}}}".format
    reference = {"sha256": field("sha256"), "size": field("size"), "name": "x", "folder": False, "executable": True}
    load = {
        "bin/greet": {"text": "#!/bin/sh\necho hello ${{ 1 + 1 }}", "executable": True},
        "notes": {"count": {"text": "${{ 3 }}"}, "text": saved("make")},
        "tool": reference,
    }
    make = sh("make", "echo echo ran >tool", save={"it": "tool"})
    use = printing("use", "bin/greet; ./tool; cat notes/text notes/count; test ! -x notes/count", load=load)
    run = await laptop.run(flow(make, use, output="${{ steps.use.output }}"))
    assert (run.output, Path("bin/greet").exists()) == ("hello 2\nran\necho ran\n3", False), run.error


async def test_loaded_text_is_in_the_cache_key_and_a_pool_imports_each_anew(laptop):
    load = {"$PERDURE_FILES/rate.py": {"text": "RATE = ${{ item }}"}}
    source = """
        import os, sys
        def main(ctx):
            sys.path.append(os.environ["PERDURE_FILES"])
            import rate
            return rate.RATE
    """
    each = loop("each", py("use", source, load=load, cache={"key": "k"}, pool="warm"), over=[1, 2, 1])
    run = await laptop.run(flow(each, output="${{ steps.each.output }}"), pool(slots=1))
    assert (run.output, len(run.journal.all("TASK_CACHED"))) == ([1, 2, 1], 1), run.error


def giving(script, output, step=None, **fields):
    return {"name": "a", "run": {"script": script, "output": output, **fields}, **(step or {})}


@pytest.mark.parametrize(("fields", "read"), [({}, [1, 7]), ({"format": "text"}, ["1", "7"])])
async def test_an_output_is_put_together_from_its_sources(laptop, fields, read):
    sources = {
        "said": "stdout",
        "file": "${{ 'std' + 'out' }}",
        "absent": {"path": "$PERDURE_FILES/absent", "default": "${{ 4 }}2\n"},
        "nothing": {"path": "absent", "default": None},
        "passed": {"value": "${{ [true] }}"},
    }
    step = giving("echo 1; echo 7 >stdout", sources, {"save": {"it": "stdout"}}, **fields)
    run = await laptop.run(flow(step, output=["${{ steps.a.output }}", "${{ steps.a.files.it.size }}"]))
    output = {"said": read[0], "file": read[1], "absent": "42\n", "nothing": None, "passed": [True]}
    assert run.output == [output, 2], run.error


@pytest.mark.parametrize("where", [{}, {"pool": "warm"}], ids=["in processes", "in a pool"])
async def test_attempts_keep_the_files_of_their_outputs_apart(laptop, where):
    step = giving('[ "$N" = 2 ] || echo "$N" >>n', {"n": {"path": "n", "default": -1}}, {"env": {"N": "${{ index }}"}})
    each = loop("each", step, count=4, parallelism=2)
    run = await laptop.run(flow(each, defaults=where, output="${{ steps.each.output }}"), pool(slots=2))
    assert ([each["n"] for each in run.output], Path("n").exists()) == ([0, 1, -1, 3], False)


@pytest.mark.parametrize(
    ("script", "path", "told"),
    [
        ("touch a", "b", 'the output "b" is missing: the step left nothing at'),
        ("touch a; mkdir b", "b", 'the output "b" is not a file'),
        ("seq 400000 | tee a >b", "b", "larger than the limit of 4 MiB"),
        ('touch a; echo "$TOKEN" >b', "b", "holds the Secret in $TOKEN"),
        ("true", "${{ {'value': 1} }}", "run.output.b.path must be a path"),
    ],
)
async def test_a_bad_part_of_an_output_fails_the_task_for_good(laptop, script, path, told):
    step = giving(script, {"a": "a", "b": path}, {"env": {"TOKEN": from_secret("git", "token")}})
    run = await laptop.run(flow(step), secret("git", token="ghp_" + os.urandom(12).hex()))
    assert (told in run.error, len(run.journal.all("TASK_FAILED"))) == (True, 1), run.error


@pytest.mark.parametrize("where", [{}, {"pool": "warm"}], ids=["in processes", "in a pool"])
async def test_code_takes_the_place_of_the_current_directory_and_is_not_among_the_steps_files(laptop, where):
    Path("src").mkdir()
    Path("src/model.py").write_text(
        "import importlib.util, multiprocessing, os\n"
        "def look(): return [os.listdir(os.environ['PERDURE_FILES']), bool(importlib.util.find_spec('stray'))]\n"
        "def main(ctx):\n"
        "    with multiprocessing.get_context('spawn').Pool(1) as others: return [look(), others.apply(look)]"
    )
    for name in ("model.py", "stray.py"):
        Path(name).write_text("def main(ctx): return 'from the current directory'")
    code = (await transfers.upload(laptop.api, "code", "src")).model_dump()
    step = {"name": "a", "python": {"handler": "model:main", "code": "${{ params.code }}"}, **where}
    run = await laptop.run(flow(step, output="${{ steps.a.output }}", **FILE), pool(), code=code)
    assert run.output == [[[], False]] * 2, run.error


async def test_a_handler_that_is_not_in_the_code_is_told_what_is(laptop):
    make = sh("make", "mkdir -p repo/src; touch repo/setup.py repo/src/model.py", save={"it": "repo"})
    run = await laptop.run(flow(make, {"name": "a", "python": {"handler": "model:main", "code": saved("make")}}))
    assert run.error.endswith('there is no module "model" in "code", which holds setup.py, src/model.py')
    assert "importlib" not in await run.log("a")


@pytest.mark.parametrize("make", ["seq 400000 >out", "mkdir out; seq 400000 >out/rows"])
async def test_content_that_is_stored_needs_no_room_for_a_second_copy(laptop, make):
    files = laptop.engine.files
    files.settings = dataclasses.replace(files.settings, folder=None, caps=Caps(total=8 * MIB, share=4 * MIB))
    first = sh("first", make, save={"it": "out"})
    again = sh("again", f"{make}; seq 150000 >more", save={"it": "out", "more": "more"}, needs=["first"])
    use = printing("use", "find in -type f | xargs tail -1", load={"in": saved("again")})
    run = await laptop.run(flow(first, again, use, output="${{ steps.use.output }}"))
    assert run.output == "400000", run.error


async def test_a_file_goes_into_a_path_that_ends_with_a_slash(laptop):
    use = printing("use", "cat in/rows.csv", load={"in/": saved("make")})
    make = sh("make", "echo a >rows.csv", save={"it": "rows.csv"})
    assert (await laptop.run(flow(make, use, output="${{ steps.use.output }}"))).output == "a"


async def test_loading_the_null_output_of_a_step_that_has_saved_points_to_its_files(laptop):
    make = sh("make", "touch out", save={"it": "out"})
    run = await laptop.run(flow(make, sh("use", "true", load={"in": "${{ steps.make.output }}"})))
    assert run.error.endswith('What step "make" has saved is in steps.make.files')


async def test_a_pool_keeps_the_same_code_imported(laptop):
    make = sh("make", "echo 'import os; main = lambda ctx: os.getpid()' >lib.py", save={"it": "lib.py"})
    each = loop("each", {"name": "a", "python": {"handler": "lib:main", "code": saved("make")}}, count=2)
    run = await laptop.run(
        flow(make, each, defaults={"pool": "warm"}, output="${{ steps.each.output }}"), pool(slots=1)
    )
    assert len(set(run.output)) == 1
