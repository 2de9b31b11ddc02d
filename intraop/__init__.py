"""Workload tables and gaze lag profiles from recordings of surgeons at work."""

import os

import lazy_loader

# ONNX Runtime and the model hub's client report their use to their makers unless this is set
# before they load. Recordings are clinical, so nothing may leave the machine.
os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1")

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
