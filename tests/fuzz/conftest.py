import os
import random

import pytest


@pytest.fixture
def chances():
    """A generator for each of so many seeds. `make fuzz` multiplies their number."""
    scale = int(os.environ.get("PERDURE_FUZZ_SCALE", "1"))

    def chances(count):
        for seed in range(count * scale):
            print(f"seed {seed}")
            yield random.Random(seed)

    return chances
