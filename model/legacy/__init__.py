"""Adapters for names of earlier releases. Nothing else in the project imports them."""
