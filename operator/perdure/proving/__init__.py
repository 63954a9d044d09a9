"""Proves a workflow on this machine before it ships: by its Tests, and by breaking it at every point."""
