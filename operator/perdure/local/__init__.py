"""What a laptop uses in place of a cluster: an embedded Postgres, and processes for Pods."""
