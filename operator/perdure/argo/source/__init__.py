"""The manifests that were given, and what there is to say about their lines."""
