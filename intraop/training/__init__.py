"""Everything that needs torch: the `train` extra."""
