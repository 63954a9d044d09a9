"""Chance that gives the same answer every time, on every replica."""

import hashlib


def share(seed: str) -> float:
    """From 0 to just below 1, spread evenly over the seeds."""
    return int.from_bytes(hashlib.sha256(seed.encode()).digest()[:4]) / 2**32
