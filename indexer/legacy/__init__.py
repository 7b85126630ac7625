"""Names of the first release that nothing here uses any more."""
