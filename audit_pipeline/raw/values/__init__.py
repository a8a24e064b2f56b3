"""The value of one field, however it was spelled."""
