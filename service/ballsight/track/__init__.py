"""Follows balls from frame to frame, in the picture or in the court, and picks the ball in play."""
