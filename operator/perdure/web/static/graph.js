// Zooms, pans and searches the graphs.
