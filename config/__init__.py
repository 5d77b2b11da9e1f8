"""Typed settings, the home folder, and secrets."""
