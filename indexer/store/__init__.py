"""SQLite, which holds everything that cannot be rebuilt."""
