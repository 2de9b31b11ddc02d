"""Finding the recordings on copied memory cards, and drafting sessions.csv from them."""

from intraop.io.discover.finding import Found, find_recordings
from intraop.io.discover.grouping import draft_sessions

__all__ = ["Found", "draft_sessions", "find_recordings"]
