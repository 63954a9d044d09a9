import json

from tests.support import ROOT
from tests.support.cluster import ClusterRun, wait_for

EXAMPLES = ROOT / "examples"


def test_the_order_is_taken_and_its_pods_are_cleared_away(namespace, perdure):
    namespace.kubectl("apply", "-f", EXAMPLES / "order.yaml")
    namespace.kubectl("wait", "prun/order-1", "pwf/order", "--for", "condition=Ready", "--timeout=120s")
    namespace.kubectl("wait", "prun/order-1", "--for", "condition=Complete", "--timeout=1s")
    run = ClusterRun(namespace, "order-1")
    assert (run.status()["output"]["cents"], run.status()["progress"]) == (6300, "5/5")
    assert namespace.kubectl("get", "prun", "--no-headers").split()[:4] == ["order-1", "order", "SUCCEEDED", "5/5"]
    wait_for(lambda: not run.pods())
    assert perdure("logs", "order-1", "charge", "-n", namespace.name).stdout == "charging ada 63.00\n"
    assert "the database agrees" in perdure("replay", "order-1", "-n", namespace.name).stdout

    perdure.write(json.loads(namespace.kubectl("get", "perdure", "-o", "json", "--show-managed-fields")))
    assert perdure("validate", "flow.yaml").stdout == ""


def test_the_sales_report_matches_the_table(namespace):
    namespace.kubectl("apply", "-f", EXAMPLES / "shop-database.yaml", "-f", EXAMPLES / "sales-report.yaml")
    run = ClusterRun(namespace, "sales-report-1")
    run.ends()
    query = (
        "SELECT coalesce(region, 'total'), round(sum(cents) / 100.0, 2) FROM sales WHERE day >= '2026-01-01' "
        "GROUP BY ROLLUP (region) ORDER BY region"
    )
    psql = 'PGPASSWORD=$POSTGRES_PASSWORD psql -h 127.0.0.1 -U shop -At -F " " -c "$0"'
    expected = namespace.kubectl("exec", "shop-database", "--", "sh", "-c", psql, query).split()
    assert len(expected) == 8
    assert run.log("print").split() == expected
    assert "only-an-example" not in json.dumps([run.journal(), run.object()])


MODEL = """
import http.server, json
class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        last = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"][-1]
        call = {"id": "1", "function": {"name": "find-order", "arguments": '{"number": 17}'}}
        message = {"content": last["content"]} if last["role"] == "tool" else {"tool_calls": [call]}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [{"message": message}]}).encode())
http.server.HTTPServer(("", 8080), Handler).serve_forever()
"""


def test_the_support_agent_runs_its_tool_as_a_child(namespace):
    namespace.serve("model", MODEL, 8080)
    namespace.kubectl(
        "apply", "-f", "-", stdin=(EXAMPLES / "support-agent.yaml").read_text().replace("localhost", "model")
    )
    assert json.loads(ClusterRun(namespace, "support-1").ends()["output"]) == {
        "number": 17,
        "place": "in the warehouse",
    }
