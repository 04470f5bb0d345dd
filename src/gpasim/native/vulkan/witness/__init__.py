"""Finds races by their effect: a command that writes other bytes in another order that is allowed.

While a batch is checked, history.py keeps what each command and the host wrote. Once the host has
learnt of the batch, trials.py runs it again with the writes that nothing orders moved past each of
its commands, and then puts all memory back. A difference that repeats is a witness.
"""
