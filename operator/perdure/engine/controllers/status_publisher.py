"""Passes each run that has changed to every `RunSink`, beginning with the one that was published longest ago.

Runs that have ended have a publisher of their own. Someone is waiting for those, and however many others keep changing,
they must not wait their turn. The sink that writes a Run's status is `RunStatusWriter`, in `kube/reconcilers/`.
"""

import functools
from typing import Final

from perdure.engine.controller import MAX_JOBS, Controller, Work
from perdure.engine.engine import Engine
from perdure.engine.ports import RunSink
from perdure.store import runs
from perdure.store.changes import Commit
from perdure.store.runs import RunRef

# With the pause between polls, this bounds what the progress of busy runs can take from the work itself.
_PROGRESS_PER_POLL: Final = 4


class StatusPublisher(Controller):
    def __init__(self, engine: Engine, *sinks: RunSink, of_ended_runs: bool) -> None:
        super().__init__("status-publisher", engine.metrics)
        self.rest, self.pause = (0, 0.01) if of_ended_runs else (0.3, 0.15)
        self._engine = engine
        self._sinks = sinks
        self._of_ended_runs = of_ended_runs
        engine.committer.listeners.append(self._on_commit)

    async def poll(self) -> Work:
        limit = self.fetch_limit(MAX_JOBS if self._of_ended_runs else _PROGRESS_PER_POLL)
        changed = await runs.unpublished(self._engine.db, self._engine.driver, limit, have_ended=self._of_ended_runs)
        return Work({run.uid: functools.partial(self._publish, run) for run in changed})

    def _on_commit(self, commit: Commit) -> None:
        if commit.change.run.has_object and bool(commit.change.run.finished_at) == self._of_ended_runs:
            self.wake()

    async def _publish(self, run: RunRef) -> None:
        try:
            for sink in self._sinks:
                await sink.publish(run)
        except OSError:
            # It may be an outage for this run alone, such as that of its namespace's admission webhook.
            await runs.send_to_the_back(self._engine.db, run)
            raise
        await runs.mark_published(self._engine.db, run)
