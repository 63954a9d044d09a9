"""Argo's `{{ }}` tags, its expressions and its conditions, as CEL."""
