"""Overload, while the engine is killed and the views are reloaded."""
