"""From compared pairs to groups: who belongs together, who is kept, and who can go."""
