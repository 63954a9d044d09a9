"""What share of a folder of Argo manifests is converted, and why the rest is not."""

import collections
import json
import re
import subprocess
import sys

from tests.support.commands import PERDURE


def reason_of(message: str) -> str:
    """Without the names and places that tell one file from another."""
    sentence = re.sub(r" \([^()]*:\d+\)$", "", message).partition(". ")[0].removesuffix(".")
    return re.sub(r'(?<!^)"[^"]*"|\d+', "…", sentence)


def main(folder: str) -> None:
    done = subprocess.run([PERDURE, "import", "argo", folder, "-o", "json"], stdout=subprocess.PIPE, check=False)
    files = json.loads(done.stdout or sys.exit(done.returncode))
    refused = [each for each in files if not each["converted"]]
    print(f"{1 - len(refused) / len(files):.1%} converted\n\n| Files | The first reason for the refusal |\n|---|---|")
    for reason, count in collections.Counter(reason_of(each["notes"][0]["message"]) for each in refused).most_common():
        print(f"| {count} | {reason} |")


if __name__ == "__main__":
    main(sys.argv[1])
