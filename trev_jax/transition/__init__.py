"""Noise models, estimators of T and wrong labels. Rows of T are true classes."""
