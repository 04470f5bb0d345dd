"""What the OpenCL tests share."""

import pytest

from gpasim import Dispatch, Gpu, us
from gpasim.opencl import ClError, Context, ThreadTrace
from tests.helpers import CARD


def refused(status, match=None):
    return pytest.raises(ClError, match=match, check=lambda error: error.status.name == status)


class Bench:
    """A trace whose bind has been enqueued."""

    def __init__(self, size=2**20, **options):
        self.gpu = Gpu(CARD)
        self.context = Context(self.gpu)
        self.queue = self.context.create_queue()
        self.trace = ThreadTrace(self.gpu, **options)
        self.buffers = self.new_buffers(size)
        self.bound = self.trace.bind(self.queue, self.buffers)

    def new_buffers(self, size):
        return [self.context.create_buffer(size) for _ in range(self.trace.shader_engines)]

    def play(self, script, queue=None):
        """Enqueue each word: a command of the trace, or else 100 us of 400 waves by that name."""
        queue = queue or self.queue
        return [
            getattr(self.trace, word)(queue)
            if word in ("begin", "pause", "resume", "end")
            else queue.enqueue(Dispatch(name=word, groups=400, duration=100 * us))
            for word in script.split()
        ]
