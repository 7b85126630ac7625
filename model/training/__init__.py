"""Training. The entry point is `model.training.loop.train`."""
