"""A step's `load` and `save`. None of this is imported for a step that has neither."""
