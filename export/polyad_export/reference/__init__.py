"""Making the reference that `edge-bench quality` scores against."""
