"""Any other table of ads, whose columns the user names."""
