"""Runs the models that are none of ticnn's own networks, one file for each kind."""
