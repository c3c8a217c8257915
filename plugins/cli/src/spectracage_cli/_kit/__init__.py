"""What every command is built from, also those of other plugins."""
