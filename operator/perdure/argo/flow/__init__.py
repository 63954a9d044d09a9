"""`steps` and `dag` templates: what calls what, in which order, and under which condition."""
