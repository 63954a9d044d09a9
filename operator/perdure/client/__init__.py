"""The user API, and what the commands and the dashboard both do with it."""
