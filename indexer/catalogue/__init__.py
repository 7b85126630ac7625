"""What is known about images apart from their pixels: metadata from tables."""
