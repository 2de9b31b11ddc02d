"""A trained SegFormer on a GPU, one frame at a time, for a live source."""

from pathlib import Path

import numpy as np
import torch

from intraop.affordance.hotspot import centroid_px, heat, network_input
from intraop.training.hotspot_network import Segformer


class LiveSegformer:
    """The `NAME-weights` folder that training writes beside a SegFormer's `NAME.onnx`.

    On a GPU it runs in half precision as one CUDA graph, since launching its hundreds of small
    kernels one by one takes longer than their work. Without a GPU it runs as it is.
    """

    def __init__(self, weights: Path | str, input_px: tuple[int, int] = (512, 512)) -> None:
        self.input_px = input_px
        self._network = Segformer(str(weights)).eval().requires_grad_(False)
        self._image = torch.zeros((1, *input_px[::-1], 3), dtype=torch.uint8)
        self._graph = None
        if torch.cuda.is_available():
            self._network.cuda().half()
            self._image = self._image.cuda()
            with torch.cuda.stream(torch.cuda.Stream()):
                for _ in range(3):  # libraries choose their kernels on first use
                    self._network(self._image)
            torch.cuda.synchronize()
            self._graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self._graph):
                self._output = self._network(self._image)

    def locate(self, image: np.ndarray) -> np.ndarray:
        """The hotspot's x and y in a uint8 RGB image."""
        self._image.copy_(torch.from_numpy(network_input(image, self.input_px)))
        if self._graph:
            self._graph.replay()
        else:
            self._output = self._network(self._image)
        return centroid_px(heat(self._output[0].cpu().numpy()), (image.shape[1], image.shape[0]))
