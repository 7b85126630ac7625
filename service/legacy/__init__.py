"""Functions of earlier releases, kept for the programs that call them."""
