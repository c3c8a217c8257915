"""The commands that this plugin adds. They are imported only by the command line."""
