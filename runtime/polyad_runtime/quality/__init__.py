"""Scoring pictures on the device, against a reference that `edge-reference` made."""
