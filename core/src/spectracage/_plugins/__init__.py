"""Finding, configuring and notifying plugins."""
