"""What a plugin must offer, and what it is given."""
