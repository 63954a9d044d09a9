import random
from datetime import UTC, datetime, timedelta

import pytest

from perdure.cli.errors import BadInputError, CommandError
from perdure.core.views import Count, DeadLetterView, ListedRun, Page
from perdure.local.cluster import tenant
from tests.support.builders import call, fail, finally_, flow, job, loop, value, when
from tests.support.catalog import SHOP

START = datetime(2030, 1, 1, tzinfo=UTC)
ANYTHING = {"text": {"default": ""}, "number": {"default": 0}, "list": {"default": []}}


async def names(api, **filters):
    return [run.name async for run in api.all(Page[ListedRun], "runs", **filters)]


async def test_every_mix_of_filters_finds_just_the_runs_that_match_in_order_across_blocks_and_namespaces(rig, catalog):
    chance, stored = random.Random(1), []
    spec = flow(
        fail("no", "no", **when("params.number == 3")), job("slow", **when("params.number == 4")), params=ANYTHING
    )
    for n in range(150):
        # Others' runs lie between ours, and fill whole blocks of the index.
        rig.connection.execute(f"ALTER TABLE perdure.runs ALTER id RESTART WITH {n * 1000 + 1}")
        run = {
            "name": f"{chance.choice(['nightly', 'order', 'order.eu'])}-{n * 37}",
            "workflow": chance.choice("ab"),
            "labels": {key: chance.choice("xyz") for key in chance.sample(["team", "a.io/tier"], chance.randint(0, 2))},
            "number": chance.choices(range(6), [20, 5, 1, 3, 2, 1])[0],
        }
        await rig.begin(spec, tenant=tenant(namespace := chance.choice(["shop", "shop", "bank", "secret"])), **run)
        phase = {3: "FAILED", 4: "QUEUED"}.get(run["number"], "SUCCEEDED")
        stored.insert(0, run | {"namespace": namespace, "phase": phase, "time": START + timedelta(seconds=40 * n)})
        rig.be_down_for(40)
    middle = START + timedelta(seconds=40 * 70)
    filters = [
        *(
            ("name", text, lambda run, text=text: text.lower() in run["name"])
            for text in ("Night", "r.eu-1", "7", "-37")
        ),
        ("workflow", "A", lambda run: run["workflow"] == "a"),
        *(("phase", each, lambda run, each=each: run["phase"] == each) for each in ("FAILED", "QUEUED", "SUCCEEDED")),
        ("phase", ["failed", "queued"], lambda run: run["phase"] != "SUCCEEDED"),
        ("label", "team=x", lambda run: run["labels"].get("team") == "x"),
        (
            "label",
            "team != x, a.io/tier",
            lambda run: run["labels"].get("team") != "x" and "a.io/tier" in run["labels"],
        ),
        ("label", "team in (x, y),!a.io/tier", lambda run: run["labels"] in ({"team": "x"}, {"team": "y"})),
        ("label", "team notin (x,y)", lambda run: run["labels"].get("team") in (None, "z")),
        *(("param", f"number={n}", lambda run, n=n: run["number"] == n) for n in (0, 2, 9)),
        ("since", middle.isoformat(), lambda run: run["time"] >= middle),
        ("until", middle.isoformat(), lambda run: run["time"] <= middle),
        ("since", "10m", lambda run: run["time"] >= START + timedelta(seconds=40 * 150 - 600)),
    ]
    mixes = [[each] for each in filters] + [chance.sample(filters, chance.randint(2, 3)) for _ in range(60)]
    catalog.forbidden.add("secret")
    for namespace, readable in (("shop", {"shop"}), ("-", {"shop", "bank"})):
        async with catalog.client(namespace) as api:
            for mix in ({each[0]: each for each in mix}.values() for mix in mixes):
                if (given := {name: text for name, text, _ in mix}).keys() >= {"since", "until"}:
                    continue
                matching = [
                    run for run in stored if run["namespace"] in readable and all(is_so(run) for *_, is_so in mix)
                ]
                found = await names(api, **given, limit=chance.choice([2, 7, 50]))
                assert found == [run["name"] for run in matching], given


@pytest.mark.parametrize(
    ("given", "typed"),
    [
        ({"text": "a=b, c%'"}, "text=a=b, c%'"),
        ({"text": "5"}, "text=5"),
        ({"text": "é" * 100_000}, None),
        ({"text": "nul\0", "number": 7}, "number=7"),
        ({"text": "a\\u0000"}, "text=a\\u0000"),
        ({"text": "[x y"}, "text=[x y"),
        ({"number": 1.0}, "number=1"),
        ({"list": [{"z": "é", "a": 2}]}, 'list=[{"a":2,"z":"é"}]'),
        ({"list": [1, {"a": "b c"}]}, 'list=[1, {"a": "b c"}]'),
    ],
)
async def test_a_parameter_is_found_as_it_is_typed_and_is_listed_whole_or_not_at_all(rig, api, given, typed):
    await rig.begin(flow(value("a", 1), params=ANYTHING), tenant=SHOP, name="wanted", **given)
    await rig.begin(flow(value("a", 1), params=ANYTHING), tenant=SHOP, name="other", list=[1, {"a": "bc"}], text="a")
    [run] = (await api.get(Page[ListedRun], "runs", param=typed, name=None if typed else "want")).items
    whole = (await api.run("wanted")).params
    assert run.params == {name: each for name, each in whole.items() if name not in run.large_params}
    assert run.large_params == ["text"] * (len(whole["text"]) > 100 or "\0" in whole["text"])


@pytest.mark.parametrize(
    ("filters", "complaint"),
    [
        ({"since": "last tuesday"}, "is not a time"),
        ({"until": "01/02/2030"}, "is not a time"),
        ({"until": "2030-01-31+01:00"}, "is not a time"),
        ({"since": "0001-01-01"}, "is not a time"),
        ({"since": "2030-02-01", "until": "2030-01-01"}, "later than"),
        ({"label": "team=a b"}, "is not a label selector"),
        ({"label": 'team=") || true'}, "is not a label selector"),
        ({"param": "order"}, "NAME=VALUE"),
        ({"name": "a\0"}, "name"),
        ({"labels": "a=b"}, 'Did you mean "label"'),
    ],
)
async def test_a_filter_that_is_not_understood_is_refused(api, filters, complaint):
    for path in ("runs", "dead-letters"):
        with pytest.raises(BadInputError, match=complaint):
            await api.get(Page[ListedRun], path, **filters)


async def test_dead_letters_are_found_by_their_runs_and_their_own_times_only_where_the_caller_may_read(rig, catalog):
    for namespace, name, team in (
        ("shop", "old", "x"),
        ("shop", "new", "y"),
        ("bank", "far", "y"),
        ("secret", "no", "y"),
    ):
        run = await rig.begin(flow(job("a")), tenant=tenant(namespace), name=name, labels={"team": team})
        rig.be_down_for(3600)
        await run.fail("a", reason="NonRetryable")
    catalog.forbidden.add("secret")
    async with catalog.client("-") as api:

        async def found(**filters):
            return [each.run async for each in api.all(Page[DeadLetterView], "dead-letters", limit=1, **filters)]

        assert await found() == ["far", "new", "old"]
        assert (await found(label="team=y"), await found(name="OL"), await found(phase="QUEUED")) == (
            ["far", "new"],
            ["old"],
            [],
        )
        assert await found(since="2030-01-01 01:30", until="2030-01-01 02:30 UTC") == ["new"]
        assert (await api.get(Count, "dead-letters/count", label="team=y")).count == 2
    async with catalog.client("secret") as api:
        with pytest.raises(CommandError, match="nobody may"):
            await names(api)


async def test_a_failure_that_nothing_else_records_needs_attention_until_someone_has_dealt_with_it(rig, api):
    broken = "${{ 1 / 0 }}"
    await rig.define("slow", slow := flow(job("a"), timeout="1m"))
    specs = {
        "timed-out": slow,
        "resumed": slow,
        "repeated": slow,
        "dismissed": slow,
        "bad-output": flow(value("a", broken, continueOnFailure=True), output=broken),
        "bad-iteration": flow(loop("each", value("a", 1), count=1, output=broken)),
        "dead": flow(loop("each", value("a", broken), count=1)),
        "dead-in-finally": flow(value("a", 1), **finally_(value("b", broken))),
        "refused": flow(loop("each", fail("no", "nobody approved"), count=1)),
        "parent": flow(call("child", "slow")),
    }
    for name, spec in specs.items():
        await rig.begin(spec, tenant=SHOP, name=name, workflow="slow")
    await rig.let_pass(61)
    for run, action in (("resumed", "resume"), ("repeated", "again"), ("dismissed", "dismiss")):
        assert (await api.run(run)).needs_attention
        await api.post(f"runs/{run}/{action}")
    assert await names(api, attention=True) == ["bad-iteration", "bad-output", "timed-out"]
