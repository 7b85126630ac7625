"""Finding every object of the collection in one picture."""
