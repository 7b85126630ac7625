"""Layers that can be used in any PyTorch network."""
