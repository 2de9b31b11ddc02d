from .framing import Crop as Crop
from .framing import Framer as Framer
from .framing import follow as follow
