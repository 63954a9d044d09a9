"""Each kind of template that does work itself, as the fields of one step."""
