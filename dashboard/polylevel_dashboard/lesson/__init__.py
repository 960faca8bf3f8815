"""The guided lesson: its steps, and what each computes."""
