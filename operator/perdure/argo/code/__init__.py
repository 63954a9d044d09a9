"""Argo pastes a value into a script. Here the script reads it from a variable, so that data never becomes code."""
