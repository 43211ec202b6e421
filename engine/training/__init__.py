"""The recipe for the shipped models. See docs/training.md."""
