"""The ways in. Thin: parse, call, present."""
