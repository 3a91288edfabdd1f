"""How a stream gets through a block: the driver, its guards, and the passes that it calls."""
