"""Connecting to Ray and passing work through it. Nothing here knows what the work is."""
