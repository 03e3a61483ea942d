"""Predict a concentration from a spectrum, with an uncertainty a laboratory can act on."""
