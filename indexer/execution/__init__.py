"""How long work runs: threads, locks, progress and timing."""
