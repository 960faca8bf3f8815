"""What a simulator is, and how its runs are dispatched and counted."""
