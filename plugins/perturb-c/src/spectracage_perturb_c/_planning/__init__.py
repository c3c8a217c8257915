"""The observation planner."""
