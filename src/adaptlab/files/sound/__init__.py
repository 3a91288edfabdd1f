"""Recordings, which stay on disk however long they are."""
