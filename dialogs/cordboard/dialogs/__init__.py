"""What a phone service is written with."""
