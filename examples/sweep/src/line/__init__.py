"""A model small enough to need no library."""
