"""Public data sets, users' files and augmentation. Knows nothing of training."""
