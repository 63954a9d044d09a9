"""The tutorial works as written: its files are saved, its commands are run, and they print what it shows.

A `yaml` block is a file, named by the comment on its first line. A `console` block holds commands, each after `$ ` and
followed by its output. The `sh` block, which installs Perdure, is not run.
"""

import os
import re
import subprocess

import pytest

from tests.support import ROOT
from tests.support.commands import PERDURE

BLOCKS = re.findall(r"^```(\w*)\n(.*?)^```", (ROOT / "docs" / "tutorial.md").read_text(), re.M | re.S)

_TIME = r"\d\d:\d\d:\d\d\.\d{3}|\d{4}-\d\d-\d\d \d\d:\d\d"
_DURATION = r"(?:[\d.]+(?:ms|s|m))+"
# An ID has a letter and a digit in the page, which tells it from a word and from a number.
_VARIES = re.compile(rf"({_TIME}|\b{_DURATION}\b|\b(?=\w*\d)(?=\w*[a-f])[\da-f]{{5,}}\b)")
_USED = re.compile(rf"(under )?{_DURATION} of CPU(; [\d,.]+ [KM]iB at peak)?")
_PATIENCE_SECONDS = 200


def _squeezed(text):
    """Columns are as wide as their widest value, which varies too. So does what an attempt has used."""
    text = _USED.sub("some CPU", text)
    return "".join(f"{' '.join(line.split())}\n" for line in text.splitlines())


def compare(shown, printed, ids):
    """Whether the output is as shown, apart from times, durations, IDs and the lines that `...` stands for.

    `ids` has the real ID for each one that the page has shown so far, and gains those that are new.
    """
    pattern, new = "", []
    for position, piece in enumerate(_VARIES.split(_squeezed(shown))):
        if position % 2 == 0:
            pattern += re.escape(piece).replace(re.escape("...\n"), r"(?:.*\n)*?")
        elif re.fullmatch(f"{_TIME}|{_DURATION}", piece):
            pattern += f"(?:{_TIME}|{_DURATION})"
        elif piece in ids or piece in new:
            pattern += ids.get(piece) or f"(?P=id{piece})"
        else:
            pattern += f"(?P<id{piece}>[0-9a-f]{{{len(piece)}}})"
            new.append(piece)
    if match := re.fullmatch(pattern, _squeezed(printed)):
        ids |= {each: match[f"id{each}"] for each in new}
    return bool(match)


def _type(command, perdure):
    return subprocess.run(
        ["sh", "-c", command],
        cwd=perdure.folder,
        env=perdure.env
        | {"PATH": f"{PERDURE.parent}{os.pathsep}{perdure.env['PATH']}", "LC_ALL": "C.UTF-8", "LOGNAME": "ada"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=_PATIENCE_SECONDS,
        check=False,
    )


def test_each_command_prints_what_the_tutorial_shows(perdure):
    ids = {}
    for language, block in BLOCKS:
        if language == "yaml":
            (perdure.folder / block.partition("\n")[0].removeprefix("# ")).write_text(block)
        for entry in re.split(r"^\$ ", block, flags=re.M)[1:] if language == "console" else ():
            command, _, shown = entry.partition("\n")
            done = _type(" ".join(ids.get(word, word) for word in command.split(" ")), perdure)
            assert compare(shown, done.stdout, ids), f"$ {command}\n{done.stdout}\nThe tutorial shows:\n{shown}"
            assert done.returncode == (1 if "\nerror: " in shown else 0), command
            assert "warning" not in done.stdout


def test_only_the_installation_is_left_out():
    [installation, *followed] = BLOCKS
    assert "pip install" in installation[1]
    assert {(language, block[:2]) for language, block in followed} == {("yaml", "# "), ("console", "$ ")}


@pytest.mark.parametrize(
    ("printed", "is_as_shown"),
    [
        ("first\nsecond\n23:59:59.999   paid 500 in 1m2s as 00000\nsee 00000\n", True),
        ("09:00:00.000 paid 501 in 20ms as a1b2c\nsee a1b2c\n", False),
        ("09:00:00.000 paid 500 in 20ms as a1b2c\nsee fffff\n", False),
        ("09:00:00.000 paid 500 in 20ms as a1b2c\nsee a1b2c\nand more\n", False),
    ],
)
def test_output_may_differ_only_in_times_durations_ids_and_omitted_lines(printed, is_as_shown):
    assert compare("...\n09:00:00.000 paid 500 in 20ms as a1b2c\nsee a1b2c\n", printed, {}) == is_as_shown
