"""The world outside Perdure, which knows what was really done."""

from collections import Counter

_EXPIRED = """
SELECT FROM perdure.events JOIN perdure.runs ON uid = run
WHERE name = %s AND task = %s AND attempt = %s AND type = 'TASK_LEASE_EXPIRED'
"""
_HANDED_ON = """
SELECT FROM perdure.leases JOIN perdure.events leased USING (run, task, attempt)
WHERE token = %s AND type = 'TASK_LEASED'
  AND EXISTS (SELECT FROM perdure.events WHERE run = leases.run AND time = leased.time AND type = 'TASK_SUCCEEDED')
"""


class Witness:
    def __init__(self, postgres):
        self.performed = Counter()
        self.checkpoints = Counter()
        self.deleted = set()
        """The workers whose Pods have had to make room."""
        self._postgres = postgres
        self._ran = Counter()
        self._recorded = {}

    def runs_step(self, lease):
        self._ran[lease.run, lease.task] += 1
        assert not lease.side_effects or self._ran[lease.run, lease.task] == 1, "a side-effecting step ran twice"

    def performs(self, lease, on_doubt):
        self.performed[lease.run, lease.task] += 1
        assert on_doubt == "repeat" or self.performed[lease.run, lease.task] == 1, "a doubtful effect was not parked"
        return f"receipt of {lease.run}, attempt {lease.attempt}"

    def was_recorded(self, lease, result):
        assert self._recorded.setdefault(lease.idempotency_seed, result) == result, "an effect was recorded twice"

    def recorded(self, lease):
        return self._recorded.get(lease.idempotency_seed)

    def has_expired(self, lease):
        return bool(self._postgres.rows(_EXPIRED, [lease.run, lease.task, lease.attempt]))

    def was_handed_on(self, lease):
        """Whether it was granted in the commit of a report."""
        return bool(self._postgres.rows(_HANDED_ON, [lease.token]))
