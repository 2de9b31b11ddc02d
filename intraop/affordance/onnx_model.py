"""Open a model: an ONNX graph of standard operators and their weights, which holds no code."""

from typing import TYPE_CHECKING

from intraop.datamodel.errors import InputError

if TYPE_CHECKING:
    from onnxruntime import InferenceSession


def open_model(model: bytes, kind: str, version: int) -> tuple["InferenceSession", dict[str, str]]:
    """A one-thread session and the metadata, if `intraop.model` and `intraop.format` are these."""
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # in case it was loaded before intraop
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # the video decoder has the other cores
    options.log_severity_level = 4
    advice = f"Give one from `intraop train {kind}`."
    try:
        session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        raise InputError(f"the model is not a readable ONNX file. {advice}") from error
    about = session.get_modelmeta().custom_metadata_map
    if about.get("intraop.model") != kind:
        raise InputError(f"the model was made for another task. {advice}")
    if about.get("intraop.format") != str(version):
        raise InputError("the model is in a newer format than this release reads. Update intraop.")
    return session, about
