"""C and C++ programs as actors of a simulation."""

from gpasim.native.process.completed import Completed, ProgramFailed
from gpasim.native.running import run

__all__ = ["Completed", "ProgramFailed", "run"]
