"""The one layer that checks users' input, and takes its labels off and puts them back."""
