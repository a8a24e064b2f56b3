"""A file's bytes: the archives, encodings and binary files that they may come in."""
