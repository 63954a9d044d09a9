"""Turns commands into committed events, and runs the loops that keep runs moving."""
