"""From a question to an explanation."""
