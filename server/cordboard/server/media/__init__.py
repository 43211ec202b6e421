"""Calls' audio: RTP, the worker processes that run the engine, and the pool that controls them."""
