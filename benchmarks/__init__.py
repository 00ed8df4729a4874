"""Times tfknn beside its peers. See docs/speed.md."""

import os

# These would hold the peers' BLAS to an older processor's kernels.
for _name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(_name, None)
os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
