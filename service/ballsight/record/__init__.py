"""Recordings: one MCAP file with all that a run saw and said."""
