from .blocks import ground as ground
from .warp import Warp as Warp
from .warp import fit_diffeomorphism as fit_diffeomorphism
from .warp import fit_ransac as fit_ransac
