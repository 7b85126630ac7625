"""Starts the real command, servers and databases, for the benchmarks and the tests."""
