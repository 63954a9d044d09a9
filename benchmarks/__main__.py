import argparse
import os
from pathlib import Path

from benchmarks import cluster_pool, commands, figures, memory, pods, pool, retention, scale, statuses

ON_THIS_MACHINE = {
    "pool": pool.compare,
    "commands": commands.compare,
    "retention": retention.compare,
    "backlog": scale.compare_backlogs,
}
IN_A_CLUSTER = {
    "pods": pods.compare,
    "cluster-pool": cluster_pool.compare,
    "statuses": statuses.compare,
    "memory": memory.compare,
    "finished-runs": scale.compare_finished_runs,
}
CHARTED = ("pool", "pods")


def main() -> None:
    parts = ON_THIS_MACHINE | (IN_A_CLUSTER if os.environ.get("PERDURE_TEST_KUBECONFIG") else {})
    parser = argparse.ArgumentParser(epilog=f"With PERDURE_TEST_KUBECONFIG there are also: {', '.join(IN_A_CLUSTER)}.")
    parser.add_argument("--only", nargs="+", choices=list(parts), default=list(parts))
    parser.add_argument("--rounds", type=int, default=3, help="in each, every contender has one turn")
    parser.add_argument("--chart", type=Path, help="a PNG file to write")
    given, charted = parser.parse_args(), []
    for part in given.only:
        for comparison in parts[part](given.rounds):
            print(comparison, flush=True)
            charted += [comparison] * (part in CHARTED)
    if given.chart and charted:
        figures.draw(charted, given.chart)


if __name__ == "__main__":
    main()
