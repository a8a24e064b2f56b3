"""People check labels, on a page or in a spreadsheet."""
