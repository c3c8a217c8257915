"""Which rows fit what, so that no label leaks."""
