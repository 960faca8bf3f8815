"""What the views show, computed in worker threads as plain data. No widget or plot is touched here."""
