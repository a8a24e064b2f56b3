"""The commands' arguments and help. Each imports what does its work only when it runs."""
