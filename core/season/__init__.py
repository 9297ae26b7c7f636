"""A whole season: flights joined into surveys, one table, change between dates, and the report."""
