"""The whole service in one process, on embedded servers."""
