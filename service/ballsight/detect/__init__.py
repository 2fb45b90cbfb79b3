"""Finds moving balls in frames: YOLOBR first, then FTOC."""
