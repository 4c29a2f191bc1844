"""The `thunkrt` command."""

import signal
import sys

from . import _native


def main() -> int:
    # Python's own handler would only note an interrupt, for when the command had ended.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.command(["thunkrt", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
