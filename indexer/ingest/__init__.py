"""Sources of pictures, and the batch jobs that read them."""
