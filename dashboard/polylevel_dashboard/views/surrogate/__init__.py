"""Pictures of a surrogate."""
