"""The cage file."""
