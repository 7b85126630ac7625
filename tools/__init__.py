"""Scripts that make the shipped files. They are not in the wheel."""
