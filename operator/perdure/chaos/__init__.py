"""Breaks runs on purpose, and judges their recovery. Which faults fire is decided in `core.faults`."""
