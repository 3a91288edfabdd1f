"""Cancelling frame by frame, as the samples arrive."""
