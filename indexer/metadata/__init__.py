"""Metadata values, filters on them, and the CSV files that bring them."""
