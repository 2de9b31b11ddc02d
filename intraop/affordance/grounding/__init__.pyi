from .blocks import ground as ground
from .contact import at_contact as at_contact
from .warp import Warp as Warp
from .warp import fit_diffeomorphism as fit_diffeomorphism
from .warp import fit_ransac as fit_ransac
