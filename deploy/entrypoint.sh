#!/bin/sh
# numba reads a cache only where it can also write, so the image's kernels are copied to /tmp.
# Where that is read-only too, they are compiled at every start.
cp -R "$(dirname "$0")/kernels/." "$NUMBA_CACHE_DIR"
exec casestream "$@"
