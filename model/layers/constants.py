"""What the torch layers and their ONNX graphs must agree on. It imports no torch."""

ATTENTION_GRID = 8  # cells a side at which the attention layer works, whatever the input size
ATTENTION_DILATIONS = (1, 2, 3)
WHITENING_EPSILON = 1e-6  # the square root's slope is infinite at zero
