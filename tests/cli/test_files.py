import json
import os

from tests.support.builders import flow, loop, resource, sh

PACKS = flow(
    sh(
        "pack",
        "cp -R src/. out; cp one out/",
        load={"src": "${{ params.site }}", "one": "${{ params.one }}"},
        save={"site": "out"},
    ),
    loop(
        "each",
        sh(
            "say",
            'mkdir -p a b; echo "$N" | tee a/it >b/it',
            env={"N": "${{ index }}"},
            save={"a": "a/it", "b": "b/it"},
        ),
        count=2,
    ),
    params={"site": {"type": "file"}, "one": {"type": "file"}},
)


def tree(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_files_are_uploaded_listed_downloaded_and_deleted(perdure, tmp_path):
    (tmp_path / "my site" / "empty").mkdir(parents=True)
    (tmp_path / "my site" / "index.html").write_text("<p>")
    (tmp_path / "größe.bin").write_bytes(large := os.urandom(5_000_000))
    command = (
        "run",
        perdure.write(resource("Workflow", "packs", PACKS)),
        "--name",
        "r",
        "-p",
        "site=my site/",
        "-p",
        "one=größe.bin",
    )
    perdure(*command)
    assert "has already ended" in perdure(*command).stderr
    lines = [line.split() for line in perdure("files", "r", "--local").stdout.splitlines()]
    assert [(line[0], line[1], line[-1]) for line in lines[:4]] == [
        ("TASK", "KEY", "NAME"),
        ("-", "params.site", "site/"),
        ("-", "params.one", "größe.bin"),
        ("pack", "site", "out/"),
    ]
    assert len(perdure.json("files", "r", "each.say", "--local")["items"]) == 4
    assert len(perdure.json("files", "r", "say", "--local")["items"]) == 4

    assert perdure("files", "r", "pack", "--local", "--to", "got").stdout == "got/out\n"
    assert tree(tmp_path / "got") == {"out/index.html": b"<p>", "out/one": large}
    assert (tmp_path / "got" / "out" / "empty").is_dir()
    perdure("files", "r", "each", "--local", "--to", "loop")
    assert tree(tmp_path / "loop") == {f"each[{n}].say/{key}/it": b"%d\n" % n for n in (0, 1) for key in "ab"}

    perdure("files", "r", "pack", "--local", "--to", "got")
    perdure("files", "r", "each", "--local", "--to", "loop")
    for task, folder, mine in (("pack", "got", "out/mine"), ("each", "loop", "each[0].say/a/it")):
        (tmp_path / folder / mine).write_text("precious")
        before = tree(tmp_path / folder)
        assert "something else is at" in perdure("files", "r", task, "--local", "--to", folder, status=1).stderr
        assert tree(tmp_path / folder) == before

    assert "deleted 5 files" in perdure("files", "r", "--local", "--delete").stderr
    assert list((tmp_path / "home" / "files").iterdir()) == []
    assert "größe.bin (deleted)" in perdure("files", "r", "--local").stdout
    assert "has deleted" in perdure("files", "r", "--local", "--to", "late", status=1).stderr


def test_a_corrupt_download_leaves_nothing_behind(perdure, tmp_path):
    perdure(
        "run",
        perdure.write(resource("Workflow", "w", flow(sh("a", "echo rows >out", save={"it": "out"})))),
        "--name",
        "r",
    )
    next((tmp_path / "home" / "files").iterdir()).write_text("cols\n")
    assert (
        'cannot download "out": the file is corrupt' in perdure("files", "r", "--local", "--to", "got", status=1).stderr
    )
    assert tree(tmp_path / "got") == {}


def test_a_resume_takes_another_file_and_a_reference_as_well_as_a_path(perdure, tmp_path):
    check = sh("check", 'grep good in >"$PERDURE_OUTPUT"', load={"in": "${{ params.data }}"}, retry={"maxAttempts": 1})
    spec = flow(check, params={"data": {"type": "file"}}, output=["${{ steps.check.output }}", "${{ params.data }}"])
    file = perdure.write(resource("Workflow", "w", spec))
    for name in ("bad", "good"):
        (tmp_path / name).write_text(name)
    assert 'there is no file or folder "god"' in perdure("run", file, "-p", "data=god", status=2).stderr
    perdure("run", file, "--name", "r", "-p", "data=bad", status=1)
    assert "-p data=PATH uploads it as it is now" in perdure("resume", "r", "--local", status=1).stderr
    found, reference = json.loads(perdure("resume", "r", "--local", "--yes", "-p", "data=good").stdout)
    assert json.loads(perdure("run", file, "-p", f"data={json.dumps(reference)}").stdout) == [found, reference]
    assert found == "good"


def test_a_folder_is_uploaded_without_what_git_ignores(perdure, tmp_path):
    kept = {".gitignore": ".env\n.venv/\n*.log\n", "ml/.gitignore": "!keep.log\n", "ml/keep.log": "", "ml/a.py": ""}
    for name in (*kept, ".git/HEAD", ".env", ".venv/bin/python", "ml/__pycache__/a.pyc", "ml/b.log"):
        (path := tmp_path / "src" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(kept.get(name, ""))
    look = sh("look", 'cd in; find . -type f | xargs >"$PERDURE_OUTPUT"', load={"in": "${{ params.code }}"})
    spec = flow(look, params={"code": {"type": "file"}}, output="${{ steps.look.output }}")
    ran = perdure("run", perdure.write(resource("Workflow", "w", spec)), "-p", "code=src")
    assert set(ran.stdout.strip('"\n').split()) == {f"./{name}" for name in kept}
    assert "leaving out 5 entries of src" in ran.stderr
