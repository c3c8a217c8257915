"""From spectra to verdicts."""
