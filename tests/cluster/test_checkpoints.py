"""A long step whose Pod is lost goes on from its checkpoint."""

from tests.support.builders import flow
from tests.support.cluster import wait_for
from tests.support.witness import witnessed

TRAIN = """
for epoch in range(ctx.last_checkpoint or 0, 6):
    tell(f"epoch-{epoch}")
    ctx.checkpoint(epoch + 1)
    ctx.progress(epoch + 1, 6)
    if epoch in (1, 3):
        hold("for-ever")
"""


def test_a_training_step_that_is_killed_twice_does_each_epoch_once_and_shows_its_progress(namespace, witness, perdure):
    run = namespace.start(flow(witnessed("train", TRAIN)))
    for shown in ("2 of 6 done (33%)", "4 of 6 done (66%)"):
        run.reaches("CHECKPOINT_SAVED", "train")
        wait_for(lambda shown=shown: shown in perdure("status", "run", "-n", namespace.name).stdout)
        namespace.kubectl("delete", "pod", run.pod_of("train"), "--force", "--grace-period=0")
    run.ends()
    assert witness.heard() == {f"epoch-{epoch}": 1 for epoch in range(6)}
    assert len(run.journal().all("TASK_STARTED", "train")) == 3
