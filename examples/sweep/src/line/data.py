import json
import os
import random
from pathlib import Path

from perdure_worker import Context


def points_file() -> Path:
    return Path(os.environ["PERDURE_FILES"], "points.json")


def sample(_: Context) -> None:
    """Noisy points near y = 3x + 1."""
    noise = random.Random(1)
    points_file().write_text(json.dumps([(x / 100, 3 * x / 100 + 1 + noise.gauss(0, 0.05)) for x in range(100)]))
