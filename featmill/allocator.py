"""Arrow's allocator, which reserves a gigabyte of addresses before it has used any."""

import os


def spare_address_space() -> None:
    """Under `ulimit -v`, as batch systems set it, have it reserve a little at a time."""
    if os.name == "posix":
        import resource

        if resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY:
            os.environ.setdefault("MIMALLOC_ARENA_RESERVE", "64MiB")
