"""Comparing two pictures by their pixels. These modules load OpenCV."""
