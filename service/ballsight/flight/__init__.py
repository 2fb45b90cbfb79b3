"""The flight of a ball: one compiled model, the filter that fits it, and what it forecasts."""
