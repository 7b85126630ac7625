"""The version of the stored format. Each backend has one migration for each version."""

FORMAT = 3
