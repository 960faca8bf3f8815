"""Small components that the widget library lacks, each with its own JavaScript."""
