"""Learning from noisy labels with T-Revision."""
