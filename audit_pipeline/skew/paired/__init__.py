"""Paired ads (Imana, Korolova and Heidemann 2021): two ads run together, and who was shown each."""
