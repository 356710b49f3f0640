"""Compiled pieces that models share."""
