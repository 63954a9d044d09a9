"""What every part of one schedule shares: its chance, its faults, its tasks and its findings."""

import asyncio
import itertools
import random
from collections import Counter

from tests.support.objects import Leases
from tests.support.rig import LEASE

# The odds at each opportunity, in a schedule that has this kind of fault at full strength.
FAULTS = {
    "statement fails": 0.006,
    "statement commits unseen": 0.04,
    "statement stalls": 0.004,
    "reaper is slow": 0.8,
    "replica crashes": 0.005,
    "database is down": 0.0005,
    "request is lost": 0.03,
    "request is late": 0.04,
    "request is repeated": 0.1,
    "reply is lost": 0.06,
    "reply with a lease is lost": 0.3,
    "worker dies": 0.08,
    "worker vanishes": 0.06,
    "worker is evicted": 0.04,
    "worker freezes": 0.2,
    "worker has a twin": 0.3,
    "launch is refused": 0.05,
    "a ready task needs room": 0.2,
    "step fails": 0.25,
    "user cancels": 0.2,
    "user pauses": 0.2,
    "user deletes": 0.1,
}


class World:
    def __init__(self, seed):
        self.chance = random.Random(seed)
        # Each schedule leaves kinds out, or the harsh ones would always hide the subtle ones.
        self._odds = {fault: odds * self.chance.choice([0, 0, 0.5, 1, 2]) for fault, odds in FAULTS.items()}
        self.reached = Counter()
        self.workflows = {}
        self.has_objects = self.chance.random() < 0.5
        self.leases = Leases(self.moment)
        self.verdict = asyncio.get_running_loop().create_future()
        self._serial = itertools.count()

    def strikes(self, fault, weight=1):
        if is_struck := self.chance.random() < weight * self._odds[fault]:
            self.reached[fault] += 1
        return is_struck

    def calm_down(self):
        self._odds = dict.fromkeys(FAULTS, 0)

    def token(self):
        return f"{next(self._serial):016}"

    async def moment(self):
        await asyncio.sleep(self.chance.expovariate(50))

    def a_while(self):
        """Mostly about as long as it takes a lease to expire, which is where the races are."""
        return self.chance.uniform(*self.chance.choice([(0, LEASE), (LEASE - 3, LEASE + 6), (LEASE, 2 * LEASE)]))

    def spawn(self, work):
        """Whatever it raises fails the schedule."""
        task = asyncio.create_task(work)
        task.add_done_callback(lambda _: task.cancelled() or task.exception() is None or self.fail(task.exception()))
        return task

    def stop_everything(self):
        for task in asyncio.all_tasks() - {asyncio.current_task()}:
            task.cancel()

    def fail(self, error):
        if not self.verdict.done():
            self.verdict.set_exception(error)
