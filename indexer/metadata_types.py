"""What metadata is made of. It imports nothing, so the command line starts without NumPy."""

Value = str | int | float | bool | None
Metadata = dict[str, Value]

MAX_METADATA_BYTES = 64 * 1024
