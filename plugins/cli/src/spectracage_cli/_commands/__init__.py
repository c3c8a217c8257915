"""The built-in commands. A module is imported only when one of its commands is run."""
