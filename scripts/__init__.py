"""Scripts that make the project's committed data and models."""
