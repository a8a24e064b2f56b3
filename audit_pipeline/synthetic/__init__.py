"""Generated ads with planted skews, for the demo and for tests. Nothing here describes a real advertiser."""
