"""Figures, tables for publication, the HTML report and the methods text."""
