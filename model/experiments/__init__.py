"""The papers' tables. Each module has a `Plan`, whose defaults are the paper's, and a `run`."""
