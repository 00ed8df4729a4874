"""Times tfknn beside its peers. See docs/speed.md."""

import os

from tfknn import process_options

# These would hold the peers' BLAS to an older processor's kernels.
for _name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(_name, None)
os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
# The commands set these too. One section runs some cases again without them.
GIVEN_ENVIRONMENT = dict(os.environ)
if not os.environ.get("TFKNN_LIBRARY_DEFAULTS"):
    os.environ.update(process_options.recommended())
