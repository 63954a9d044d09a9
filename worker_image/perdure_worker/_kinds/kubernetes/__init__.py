"""The step kind `kubernetes`."""
