"""Ground truth, metrics and the evaluation that joins them."""
