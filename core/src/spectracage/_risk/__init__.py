"""The statistics: the common scale, the fusions and the gates."""
