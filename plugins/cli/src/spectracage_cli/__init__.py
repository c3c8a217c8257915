"""The spectracage command line."""
