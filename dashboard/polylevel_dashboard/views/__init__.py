"""One small view for each tab."""
