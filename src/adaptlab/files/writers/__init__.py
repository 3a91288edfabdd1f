"""One writer for each kind of output. Each yields a function that takes the next block."""
