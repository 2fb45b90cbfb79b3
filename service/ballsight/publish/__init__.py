"""Sends states over ZeroMQ."""
