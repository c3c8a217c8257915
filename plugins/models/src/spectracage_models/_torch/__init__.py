"""torch modules. Each is called as it is, and left as it was."""
