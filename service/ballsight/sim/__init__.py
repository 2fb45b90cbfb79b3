"""A seeded stereo rally with known truth, rendered without any file."""
