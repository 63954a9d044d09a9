"""What every part of one schedule shares: its chance, its faults, its tasks and its findings."""

import asyncio
import itertools
import random
from collections import Counter

HEARTBEAT = 3
LEASE = 5 * HEARTBEAT

# The odds at each opportunity, in a schedule that has this kind of fault at full strength.
FAULTS = {
    "statement fails": 0.02,
    "statement commits unseen": 0.03,
    "statement stalls": 0.02,
    "replica crashes": 0.004,
    "database is down": 0.002,
    "request is lost": 0.08,
    "request is late": 0.06,
    "request is repeated": 0.1,
    "reply is lost": 0.1,
    "worker dies": 0.05,
    "worker vanishes": 0.04,
    "worker is evicted": 0.04,
    "worker freezes": 0.06,
    "worker has a twin": 0.3,
    "launch is refused": 0.2,
    "step fails": 0.25,
    "user cancels": 0.3,
    "user deletes": 0.15,
}


class World:
    def __init__(self, seed):
        self.chance = random.Random(seed)
        # Each schedule leaves kinds out, or the harsh ones would always hide the subtle ones.
        self._odds = {fault: odds * self.chance.choice([0, 0, 0.5, 1, 2]) for fault, odds in FAULTS.items()}
        self.reached = Counter()
        self.verdict = asyncio.get_running_loop().create_future()
        self._serial = itertools.count()

    def strikes(self, fault):
        if is_struck := self.chance.random() < self._odds[fault]:
            self.reached[fault] += 1
        return is_struck

    def calm_down(self):
        self._odds = dict.fromkeys(FAULTS, 0)

    def token(self):
        return f"{next(self._serial):016}"

    async def moment(self):
        await asyncio.sleep(self.chance.expovariate(50))

    def a_while(self):
        """Often close to the length of a lease, which is where the races are."""
        return self.chance.choice([self.chance.uniform(0, LEASE), self.chance.uniform(LEASE - 2, LEASE + 6)])

    def spawn(self, work):
        """Whatever it raises fails the schedule."""
        task = asyncio.create_task(work)
        task.add_done_callback(lambda _: task.cancelled() or task.exception() is None or self.fail(task.exception()))
        return task

    def fail(self, error):
        if not self.verdict.done():
            self.verdict.set_exception(error)
