"""Everything that cannot be rebuilt, in SQLite or PostgreSQL."""
