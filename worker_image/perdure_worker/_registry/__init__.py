"""Reads an image's entrypoint from its registry. It runs in an init container, in the worker image."""
