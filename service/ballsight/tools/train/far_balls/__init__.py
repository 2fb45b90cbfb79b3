"""Trains the network that centres far balls."""
