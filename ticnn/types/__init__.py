"""Results, options and errors. It imports nothing else of ours, so all may import it."""
