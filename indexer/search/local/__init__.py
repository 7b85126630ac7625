"""Local features: finding them, storing them compactly, and searching them."""
