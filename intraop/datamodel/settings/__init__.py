"""Typed settings, one module per section of study.toml."""
