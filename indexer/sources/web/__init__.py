"""Fetching over HTTP what someone else's text names."""
