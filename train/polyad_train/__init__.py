"""Training: data sets, models, CP layers, recipes and the loop."""
