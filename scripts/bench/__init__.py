"""The benchmark and the soak. Standard library only."""
