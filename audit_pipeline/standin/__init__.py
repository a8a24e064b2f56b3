"""A local stand-in for the Ad Library API, built from Meta's documentation. All that it serves is synthetic."""
