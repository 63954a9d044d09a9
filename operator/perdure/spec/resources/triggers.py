"""What starts a Workflow's runs besides a person: a schedule, or a request."""

import hashlib
import zoneinfo
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Final, Literal

from cronsim import CronSim, CronSimError
from pydantic import Field

from perdure.primitives.identifiers import Name
from perdure.primitives.problems import suggest
from perdure.primitives.values import BadValueError, Json, dumps
from perdure.spec.fields.base import AnyJson, Condition, Duration, JsonObject, Model
from perdure.spec.fields.env import FromSecret

TICK_KEY: Final = r"[0-9]{8}-[0-9]{4}-[0-9a-f]{6}"

_TIME_IN_A_KEY: Final = "%Y%m%d-%H%M"
_SHORTHANDS: Final = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


Scheme = Literal["github", "gitlab", "stripe", "slack", "standard"]


class Signature(Model):
    scheme: Scheme = Field(description="How the sender signs. `standard` is Standard Webhooks.")
    secret_from: FromSecret = Field(description="The signing secret. The operator must be granted this one Secret.")


class Signal(Model):
    run: str = Field(min_length=1, description="The name or UID of a run of this Workflow. It may read `request`.")
    name: str = Field(min_length=1, description="The signal. It may read `request`.")
    payload: AnyJson = Field("${{ request.body }}", description="JSON with expressions in it.")


class Trigger(Model):
    cron: str | None = Field(None, description="Five fields as in a crontab, or `@hourly`, `@daily` and their kin.")
    timezone: str = Field("UTC", description="The zone of `cron`, such as Europe/Berlin.")
    catch_up: bool = Field(False, description="After an outage, runs each missed tick and not only the latest.")
    starting_deadline: Duration | None = Field(
        None, gt=0, description="A tick that is missed by more than this gets no run. By default it gets one late."
    )
    webhook: Name | None = Field(None, description="The last part of the webhook's address.")
    token_sha256: str | None = Field(
        None, description="The SHA-256, in hex, of a token that may call the webhook. Kubernetes tokens work anyway."
    )
    signature: Signature | None = Field(None, description="Accepts the requests that a sender has signed.")
    if_: Condition = Field(
        True, alias="if", description="A request for which this is false gets 200, and does nothing."
    )
    key: str | None = Field(
        None, min_length=1, description="Requests for which this comes to the same text start one run between them."
    )
    run_name: str | None = Field(None, min_length=1, description="The name of the Run. It may read `request`.")
    signal: Signal | None = Field(None, description="Signals a run instead of starting one.")
    params: JsonObject = Field(
        {}, description="Values for the parameters. A webhook's may read `request.body` and `request.headers`."
    )
    suspend: bool = Field(False, description="Starts no runs, and does not make up for them afterwards.")

    @property
    def identity(self) -> str:
        """What makes it another trigger, when it changes."""
        return (
            self.webhook
            or hashlib.sha256(dumps([self.cron, self.timezone, sorted(self.params.items())]).encode()).hexdigest()[:6]
        )

    def id_in(self, workflow: str) -> str:
        return hashlib.sha256(f"{workflow}/{self.identity}".encode()).hexdigest()[:6]

    def key_of_tick(self, workflow: str, tick: datetime) -> str:
        """The Run's name and its origin key derive from this, so that a tick leads to one run whoever starts it."""
        return f"{tick:{_TIME_IN_A_KEY}}-{self.id_in(workflow)}"

    def templates(self) -> dict[str, Json]:
        """A webhook's fields in which expressions are evaluated once `if` has passed, in the manifest's shape."""
        if self.signal:
            return {"signal": self.signal.model_dump()}
        named = {"key": self.key, "runName": self.run_name}
        return {"params": self.params} | {name: template for name, template in named.items() if template}

    def ticks_after(self, time: datetime) -> Iterator[datetime]:
        """In UTC. A time of day that the clocks skip comes when they have moved, and a repeated one comes once."""
        for tick in CronSim(read_cron(self.cron or ""), time.astimezone(read_zone(self.timezone))):
            # From within a repeated hour, the first ones may be in the past.
            if tick.astimezone(UTC) > time:
                yield (time := tick.astimezone(UTC))


def time_of_key(key: str) -> datetime | None:
    try:
        time = datetime.strptime(key[: len("20300131-2200")], _TIME_IN_A_KEY).replace(tzinfo=UTC)
    except ValueError:
        return None
    return time if time.year >= 1900 else None


def read_cron(text: str) -> str:
    if len(fields := _SHORTHANDS.get(text.strip().lower(), text).split()) != 5:
        fix = ' Put the zone in "timezone".' if "TZ=" in text else suggest(text, _SHORTHANDS)
        raise BadValueError(f'needs five fields: minute, hour, day, month and weekday, as in "30 2 * * *".{fix}')
    # As in a CronJob.
    fields = ["*" if field == "?" else field for field in fields]
    try:
        next(CronSim(line := " ".join(fields), datetime(2000, 1, 1, tzinfo=UTC)))
    except CronSimError as error:
        raise BadValueError(
            f"has a {str(error).lower()}: it is out of range, never comes, or is not in a crontab's syntax."
        ) from None
    except StopIteration:
        raise BadValueError("never comes.") from None
    return line


def read_zone(name: str) -> zoneinfo.ZoneInfo:
    try:
        return zoneinfo.ZoneInfo(name)
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        fix = suggest(name, zoneinfo.available_timezones()) or " Write it like Europe/Berlin."
        raise BadValueError(f'"{name[:60]}" is unknown.{fix}') from None
