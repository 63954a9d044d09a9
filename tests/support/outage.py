"""A payment provider that goes down for a while, and the failed jobs that this leaves."""

from collections import Counter

from tests.support.builders import call, flow, job, loop
from tests.support.catalog import SHOP
from tests.support.rig import PlayedRun


def _pay(order, **fields):
    return job("pay", input=order, **fields)


class Provider:
    """It plays every task that is ready. Each reserves its order and then charges it, and this counts both."""

    def __init__(self, rig):
        self.rig, self.is_down, self.effects = rig, True, Counter()

    async def fail_jobs(self, *, runs=0, parents=0, children=0, tolerated=0):
        """Returns the orders."""
        rig, params = self.rig, {"order": {}}
        await rig.define("order", order := flow(_pay("${{ params.order }}"), params=params))
        for n in range(runs):
            await rig.begin(order, tenant=SHOP, workflow="order", name=f"order-{n}", order=f"single-{n}")
        for n in range(parents):
            each = call("child", "order", {"order": f"batch-{n}-${{{{ index }}}}"})
            spec = flow(loop("each", each, count=children, parallelism=children, failFast=False))
            await rig.begin(spec, tenant=SHOP, workflow="batch", name=f"batch-{n}")
        if tolerated:
            spec = flow(loop("each", _pay("bill-${{ index }}"), count=tolerated, parallelism=50, maxFailures=tolerated))
            await rig.begin(spec, tenant=SHOP, workflow="billing", name="billing")
        await self.work_off()
        self.is_down = False
        return [order for _, order in self.effects]

    async def work_off(self):
        await self.rig.settle()
        while ready := self.rig.connection.execute(
            "SELECT run, name FROM perdure.tasks WHERE status = 'READY'"
        ).fetchall():
            for uid, task in ready:
                await self._attempt(await PlayedRun(self.rig, uid, SHOP).start(task))

    async def _attempt(self, worker):
        order = worker.lease.input
        await self._perform(worker, "reserve")
        if self.is_down:
            await worker.fail(
                "NonRetryable", f"POST https://pay.example/charges/{order.rpartition('-')[2]} answered 503"
            )
        else:
            await self._perform(worker, "charge")
            await worker.succeed(order)

    async def _perform(self, worker, effect):
        if (await worker.begin_effect(effect)).verdict == "perform":
            self.effects[effect, worker.lease.input] += 1
            await worker.record_effect(effect, None)

    def has_done_each_once(self, orders):
        return self.effects == Counter((effect, order) for order in orders for effect in ("reserve", "charge"))
