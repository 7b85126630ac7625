"""The index of local features, in which a query's points vote for images."""
