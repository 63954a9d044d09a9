"""HTTP for workers, for users and for monitoring."""
