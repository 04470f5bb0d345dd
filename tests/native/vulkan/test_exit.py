"""A process may exit with any work undone."""


def test_batches_that_a_program_leaves_in_a_cycle_are_no_hang(vulkan):
    run = vulkan(source="leaves_cycle.c")
    assert [str(entry).split()[-1] for entry in run.timeline].count("ABORTED") >= 2
