"""Signal processing that the jobs share. Nothing here is public."""
