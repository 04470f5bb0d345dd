"""`python -m gpasim`."""

import sys

from gpasim.cli import main

if __name__ == "__main__":
    sys.exit(main())
