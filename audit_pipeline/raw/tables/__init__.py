"""Tables of any kind: their rows below a header, and those rows as the records of ads."""
