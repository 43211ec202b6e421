"""Telephone and HTTP interfaces, and the processes that serve them."""
