"""From a file's bytes to observations. A change to anything in this package has every source parsed again."""
