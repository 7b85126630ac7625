"""From the evidence about each candidate to its confidence."""
