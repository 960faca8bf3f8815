"""Plans of your own: predict their error and work from a pilot, find the cheapest, and run them."""
