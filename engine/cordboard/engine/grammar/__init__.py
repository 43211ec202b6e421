"""What a caller may say or press, and what it means."""
