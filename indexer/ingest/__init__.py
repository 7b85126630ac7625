"""The ways that pictures come in: jobs, uploads, restoring and reindexing."""
