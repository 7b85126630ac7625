"""Comparing stored images: sorting a collection by object, and matching one set with another."""
