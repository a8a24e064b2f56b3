"""Ad Library data, as Meta and other people's tools save it."""
