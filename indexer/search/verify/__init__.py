"""Aligning a query with one candidate, and comparing the two."""
