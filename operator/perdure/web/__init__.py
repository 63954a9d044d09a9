"""The dashboard: pages that are rendered here from what the user API says, and a little script that keeps them live."""
