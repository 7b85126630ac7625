"""Where a collection lives. Each backend supplies a database, an index and a queue."""
