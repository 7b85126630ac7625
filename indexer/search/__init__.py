"""Ranking, geometric verification and duplicates."""
