"""A trained network as ONNX, for use without torch."""

import io
import warnings
from collections.abc import Mapping, Sequence

import onnx
import torch
from torch import Tensor, nn


def export_onnx(
    network: nn.Module, inputs: Mapping[str, Tensor], outputs: Sequence[str], about: dict[str, str]
) -> bytes:
    """The network for inputs of these names and shapes, with `about` as its metadata."""
    file = io.BytesIO()
    with warnings.catch_warnings():
        # The newer exporter needs another package, and writes local paths into the file.
        warnings.simplefilter("ignore", DeprecationWarning)
        torch.onnx.export(
            network.cpu().eval(),
            tuple(inputs.values()),
            file,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=list(outputs),
            opset_version=17,
            dynamo=False,
        )
    graph = onnx.load_from_string(file.getvalue())
    onnx.helper.set_model_props(graph, about)
    return graph.SerializeToString()
