"""Requests made from the API's own OpenAPI document, with values that are plausible or awkward. None gets a 500."""

import json
from collections import Counter
from urllib.parse import quote

import httpx

from tests.support.builders import call, flow, job, loop, undo, wait
from tests.support.catalog import SHOP
from tests.support.damage import AWKWARD_TEXTS, AWKWARD_VALUES
from tests.support.rig import file_of

# It would hold the request for that long.
LEFT_OUT = ("wait",)


class Requests:
    def __init__(self, document, known):
        self._schemas = document["components"]["schemas"]
        self._known = known
        self.operations = [
            (path, method, each) for path, its in document["paths"].items() for method, each in its.items()
        ]

    def make(self, chance, path, method, operation):
        query = []
        for each in (each for each in operation.get("parameters", ()) if each["name"] not in LEFT_OUT):
            value = self._value(chance, each["schema"], each["name"], 0.1 if each["in"] == "path" else 0.3)
            if each["in"] == "path":
                path = path.replace(f"{{{each['name']}}}", _quoted(value))
            elif each["in"] == "query" and (each["required"] or chance.random() < 0.25):
                query += [f"{each['name']}={_quoted(item)}" for item in (value if isinstance(value, list) else [value])]
        schema = operation.get("requestBody", {}).get("content", {}).get("application/json")
        body = json.dumps(self._value(chance, schema["schema"], "", 0.1)) if schema else ""
        return {"method": method, "url": f"{path}?{'&'.join(query)}"[:60_000], "content": body}

    def _value(self, chance, schema, name, awkwardness):
        if chance.random() < awkwardness:
            return chance.choice(AWKWARD_VALUES)
        match schema:
            case {"$ref": reference}:
                return self._value(chance, self._schemas[reference.rpartition("/")[2]], name, 0)
            case {"anyOf": options}:
                return self._value(chance, options[0], name, 0)
            case {"items": item}:
                return [self._value(chance, item, name, 0.1) for _ in range(chance.randrange(3))]
            case _ if name in self._known:
                return chance.choice(self._known[name])
            case {"enum": options}:
                return chance.choice(options)
            case {"properties": fields}:
                chosen = (key for key in fields if key in schema.get("required", ()) or chance.random() < 0.4)
                return {key: self._value(chance, fields[key], key, 0.15) for key in chosen}
            case {"type": "integer"}:
                return chance.choice([0, 1, 2, 5, 2**31, int(schema.get("maximum", 2**63 - 1))])
            case {"type": "boolean"}:
                return chance.random() < 0.5
            case {"type": "object"}:
                return {chance.choice(["n", *AWKWARD_TEXTS]): chance.choice(AWKWARD_VALUES)}
        return chance.choice(AWKWARD_TEXTS)


def _quoted(value):
    return quote(value if isinstance(value, str) else json.dumps(value), safe="", errors="surrogatepass")


async def some_of_everything(rig):
    await rig.define("child", flow(job("a")))
    steps = loop("each", job("a", save={"f": "f"}, **undo()), count=2), call("kid", "child"), wait("gate", signal="go")
    spec = flow(*steps, params={"n": {"default": 1}}, triggers=[{"cron": "@daily"}])
    await rig.define("flow", spec)
    runs = [await rig.begin(spec, tenant=SHOP, name=name) for name in ("going", "failed")]
    await (await runs[1].start("each[0].a")).save(f=b"content")
    await runs[1].child("kid").work_off("a")
    await runs[1].work_off()
    tasks, letters = (
        ["each", "each[0].a", "a", "kid", "kid.a", "gate", "each[0].a/undo"],
        [each.id for each in (await runs[1].letters()).values()],
    )
    return {
        "namespace": ["shop"] * 9 + ["-"],
        "run": ["going", "failed"],
        "workflow": ["flow"],
        "params": [{"n": 2}],
        **dict.fromkeys(("task", "loop", "rerun", "keep", "scope"), tasks),
        **dict.fromkeys(("id", "deadLetter", "below"), letters),
        **dict.fromkeys(("since", "until", "from", "to"), ("2029-12-20", "now", "3d")),
        "name": ["go", "flow", *tasks],
        "sha256": [file_of(b"content").sha256],
    }


async def test_no_request_gets_a_500(rig, catalog, chances):
    app, statuses = catalog.app(), Counter()
    requests = Requests(app.openapi(), await some_of_everything(rig))
    headers = {"X-Perdure-Token": "right", "Content-Type": "application/json"}
    async with httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://test", headers=headers) as http:
        for chance in chances(25):
            for operation in requests.operations:
                request = requests.make(chance, *operation)
                print(str(request)[:600])
                statuses[(await http.request(**request)).status_code // 100] += 1
                assert statuses[5] == 0
    assert statuses[2] > statuses.total() / 4
