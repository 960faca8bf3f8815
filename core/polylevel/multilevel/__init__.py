"""The multilevel methods. They see a `Model`, and know nothing of finite elements."""
