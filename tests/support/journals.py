"""Questions about exported events."""

from perdure.store import journal


class Journal(list):
    @classmethod
    async def stored(cls, db, uid):
        return cls([entry.export() async for page in journal.pages(db, uid) for entry in page])

    def types(self, task=None):
        return [event["type"] for event in self if task in (None, event["task"])]

    def all(self, kind, task=None):
        return [event for event in self if event["type"] == kind and task in (None, event["task"])]

    def one(self, kind, task=None):
        [event] = self.all(kind, task)
        return event

    def has_in_order(self, *kinds, task=None):
        remaining = iter(self.types(task))
        return all(kind in remaining for kind in kinds)

    def started(self):
        return [event["task"] for event in self.all("TASK_STARTED")]

    def output_of(self, task):
        return self.one("TASK_SUCCEEDED", task)["data"]["output"]

    def death_of(self, task):
        return self.one("TASK_DEAD_LETTERED", task)["data"]
