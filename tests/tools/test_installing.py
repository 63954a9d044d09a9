"""Perdure as pip installs it, away from the checkout. These fetch packages."""

import json
import re
import shutil
import subprocess
import sys
import venv

import pytest

from tests.support import ROOT
from tests.support.commands import Perdure


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as a commit, so that changes are tested before they are committed."""
    folder = tmp_path_factory.mktemp("source")
    listed = subprocess.check_output(["git", "ls-files", "-z", "-co", "--exclude-standard"], cwd=ROOT, text=True)
    for name in filter(lambda name: (ROOT / name).is_file(), listed.split("\0")):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name)
    author = ("-c", "user.name=test", "-c", "user.email=test@example.com")
    for arguments in (["init", "-q"], ["add", "."], [*author, "commit", "-qm", "all"]):
        subprocess.run(["git", *arguments], cwd=folder, check=True)
    return folder


def test_perdure_runs_when_installed_from_a_git_url_and_from_a_wheel(repository, tmp_path):
    venv.create(tools := tmp_path / "my tools", with_pip=True)
    perdure = Perdure(tmp_path, PERDURE_HOME=str(tmp_path / "home"))

    def pip(*arguments):
        subprocess.run([tools / "bin" / "python", "-m", "pip", *arguments], cwd=tmp_path, check=True)

    def cents(program):
        command = [tools / "bin" / program, "run", ROOT / "examples" / "order.yaml"]
        return json.loads(subprocess.check_output(command, cwd=tmp_path, env=perdure.env))["cents"]

    pip("install", "--no-compile", f"perdure[local] @ git+file://localhost{repository}")
    assert cents("perdure") == 6300
    pip("uninstall", "--yes", "perdure")
    pip("wheel", "--no-deps", repository)
    pip("install", *tmp_path.glob("perdure-*.whl"))
    assert cents("kubectl-perdure") == 6300


def test_a_handler_is_tested_in_an_environment_with_only_pytest_and_the_sdk(repository, tmp_path):
    venv.create(tools := tmp_path / "tools", with_pip=True)

    def python(*arguments):
        return subprocess.check_output([tools / "bin" / "python", "-I", "-m", *arguments], cwd=tmp_path, text=True)

    python(
        "pip",
        "install",
        "--no-index",
        "--find-links",
        wheel_of(repository / "worker_image", tmp_path),
        "perdure-worker",
    )
    assert len([*tools.glob("lib/*/site-packages/perdure_worker/py.typed")]) == 1
    python("pip", "install", "pytest")
    [handler, test] = re.findall(r"^```python\n(.*?)^```", (ROOT / "docs" / "sdk.md").read_text(), re.M | re.S)[-2:]
    (tmp_path / "test_billing.py").write_text(handler + test)
    assert "2 passed" in python("pytest")


def wheel_of(project, folder):
    subprocess.run([sys.executable, "-m", "pip", "wheel", "--no-deps", project], cwd=folder, check=True)
    return folder
