"""Settings that make searches faster. They hold for a whole process, so the library sets none."""

import os
from collections.abc import Mapping

_XLA_FLAGS = ("--xla_cpu_prefer_vector_width=512",)


def recommended(environment: Mapping[str, str] = os.environ) -> dict[str, str]:
    """The environment variables to set before TensorFlow is imported. This does not import it.

    Args:
        environment: what is set already. Nothing in it is overridden.

    Returns:
        The variables to add or extend, as for `os.environ.update`.
    """
    given = environment.get("XLA_FLAGS", "")
    flags = [flag for flag in _XLA_FLAGS if flag.partition("=")[0] not in given]
    # A search runs one batch on each core, which is faster than splitting every short op.
    wanted = {"TF_NUM_INTRAOP_THREADS": "1"}
    unset = {name: value for name, value in wanted.items() if name not in environment}
    return unset | {"XLA_FLAGS": " ".join([given, *flags]).strip()}
