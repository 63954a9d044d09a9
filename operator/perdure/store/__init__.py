"""Everything that is kept in Postgres. The SQL is in `queries/` and `migrations/`."""
