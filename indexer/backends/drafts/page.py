"""Statements are parted by semicolons, with none after the last."""

SQLITE = """
"""

POSTGRES = """
"""
