"""A database that has lost what it knew."""

import os
import re
import subprocess

import pytest

from tests.support import ROOT
from tests.support.builders import flow, wait
from tests.support.cluster import wait_for
from tests.support.witness import witnessed

pytestmark = pytest.mark.disruptive

MANUAL = (ROOT / "docs" / "operations.md").read_text()
# It locks the tables in another order than the operator's queries do.
EMPTY = """
    DO $$ BEGIN LOOP
        BEGIN DROP SCHEMA perdure CASCADE; EXIT; EXCEPTION WHEN deadlock_detected THEN NULL; END;
    END LOOP; END $$
"""


def follow_the_manual(command, folder):
    [script] = (block for block in re.findall(r"^```sh\n(.*?)^```", MANUAL, re.M | re.S) if command in block)
    env = os.environ | {"KUBECONFIG": os.environ["PERDURE_TEST_KUBECONFIG"]}
    subprocess.run(["sh", "-ec", script], cwd=folder, env=env, check=True)


def paying_on_approval(name):
    pay = witnessed("pay", f"tell('{name}')", needs=["approval"])
    return flow(wait("approval", signal="approved"), pay, wait("receipt", signal="receipt", needs=["pay"]))


def test_after_the_documented_restore_journals_are_whole_and_nothing_executes_again(
    cluster, namespace, witness, perdure, tmp_path
):
    finished = namespace.start(flow(witnessed("a", "print('logged'); tell('finished')")), "finished")
    idle, ahead, done = (namespace.start(paying_on_approval(name), name) for name in ("idle", "ahead", "done"))
    finished.ends()
    for run in (idle, ahead, done):
        run.says("approved")
    unseen = namespace.start_without_an_object(paying_on_approval("unseen"), "unseen")
    unseen.says("approved")
    journals = finished.journal(), idle.journal()
    follow_the_manual("pg_dump", tmp_path)

    ahead.patch({"signals": {"approved": {}}})
    done.patch({"signals": {"approved": {}, "receipt": {}}})
    unknown = namespace.start(flow(witnessed("a", "tell('unknown')")), "unknown")
    unseen.signal("approved")
    ahead.says("receipt")
    unseen.says("receipt")
    endings = done.ends(), unknown.ends()
    follow_the_manual("pg_restore", tmp_path)
    cluster.wait_until_healthy()

    assert ((finished.journal(), idle.journal()), finished.log("a")) == (journals, "logged\n")
    wait_for(lambda: ahead.conditions()["Stalled"] == ("True", "JournalLost"))
    assert "set aside" in namespace.read("runs/done")["message"]
    assert ("set aside" in unseen.view()["message"], namespace.post("runs/unseen/signals/approved").is_success) == (
        True,
        False,
    )
    assert "unseen" in perdure("runs", "--attention", "-n", namespace.name).stdout
    namespace.start_without_an_object(flow(witnessed("a", "tell('later')")), "later").ends()
    idle.patch({"signals": {"approved": {}, "receipt": {}}})
    idle.ends()
    perdure("cancel", ahead.object()["metadata"]["uid"], "-n", namespace.name)
    ahead.ends("CANCELLED")
    assert (done.status(), unknown.status()) == endings
    assert witness.heard() == dict.fromkeys(("finished", "idle", "ahead", "done", "unknown", "unseen", "later"), 1)


def test_after_postgres_is_emptied_under_the_operator_nothing_executes_again(cluster, namespace, witness):
    finished = namespace.start(flow(witnessed("a", "tell('finished')")), "finished")
    unfinished = namespace.start(flow(witnessed("a", "tell('unfinished'); hold('never')")), "unfinished")
    unseen = namespace.start_without_an_object(flow(witnessed("a", "tell('unseen'); hold('never')")), "unseen")
    before = finished.ends()
    witness.hears("unfinished")
    witness.hears("unseen")
    cluster.psql(EMPTY)
    wait_for(lambda: unfinished.conditions()["Stalled"] == ("True", "JournalLost"))
    cluster.wait_until_healthy()
    wait_for(lambda: all(pod["status"]["phase"] == "Failed" for pod in unfinished.pods()) and not unseen.pods())
    assert (finished.status(), witness.heard()) == (before, {"finished": 1, "unfinished": 1, "unseen": 1})
    gauge = f'perdure_runs_without_journal{{namespace="{namespace.name}"}} 1.0'
    wait_for(lambda: gauge in cluster.metrics_of(cluster.leader()))
