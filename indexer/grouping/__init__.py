"""Sorting a collection by object, and matching it with another."""
