"""The names of the archive's fields, and the search for them in a record of any form."""
