"""Where to evaluate a model: the measures, their samplers and their weights."""
