"""One study loop and one certificate, which every method goes through."""
