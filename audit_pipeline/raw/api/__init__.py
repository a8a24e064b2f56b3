"""Collection from the Ad Library API."""
