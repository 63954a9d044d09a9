"""Everything that speaks to Kubernetes. Objects stay plain dicts, in the API server's own spelling."""
