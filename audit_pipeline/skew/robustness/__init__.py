"""Whether a result survives other choices, and the errors of the classifier behind it."""
