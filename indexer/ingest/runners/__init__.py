"""Where the work is done: in the threads of this process, or on a Ray cluster."""
