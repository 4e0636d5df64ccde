"""Finds inputs that are likely to tell two programs apart."""
