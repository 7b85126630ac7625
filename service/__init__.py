"""The ways in. Thin: parse, call, present."""

from model import old_paths

old_paths.install(__name__)
