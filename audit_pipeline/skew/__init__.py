"""The skew stage: who was shown each ad, and each class of ads."""
