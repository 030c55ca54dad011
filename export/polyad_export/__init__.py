"""Export: from a run folder to a verified bundle."""
