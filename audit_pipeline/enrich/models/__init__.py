"""The classifiers. Each is trained to plain arrays, and predicts from those alone."""
