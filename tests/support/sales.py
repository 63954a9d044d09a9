"""The table that examples/etl.yaml reads, with over 50 MB of rows."""

FILL = """
INSERT INTO sales SELECT date '2025-12-01' + n % 90, (ARRAY['north', 'south', 'west'])[1 + n % 7 % 3], 100 + n % 4999
FROM generate_series(1, 2500000) n
"""
REPORT = "SELECT concat_ws(',', day, region, sum(cents)) FROM sales GROUP BY day, region ORDER BY day, region"
LEAST_BYTES = 50_000_000
