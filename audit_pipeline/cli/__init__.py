"""The `adaudit` command."""
