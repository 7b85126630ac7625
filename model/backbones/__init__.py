"""The torch networks that are too long to stand in their file in `model.encoders`."""
