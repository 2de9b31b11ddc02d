"""The parts of run.py. Each takes a scratch folder and one for kept videos, and yields rows."""
