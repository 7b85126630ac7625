"""The queue of jobs and evaluations."""
