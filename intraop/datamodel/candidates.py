"""The two names in the lag tables that are references, not predictions."""

ASSISTANT = "assistant"
"""The camera assistant's gaze."""
CENTRE = "centre"
"""The middle of the video's frame."""
