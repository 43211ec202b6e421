"""Frames of call audio in, events out. Nothing here has a socket or a clock."""
