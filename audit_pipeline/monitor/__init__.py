"""What changed in a study from build to build, and who is told of it."""
