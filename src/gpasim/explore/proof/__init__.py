"""Tries every order of events that a few late ones can give.

- `tracer` notes, for one run, which event caused which, and how long after.
- `branches` finds each place at which that run could have gone on otherwise.
- `delays` works out the fewest late events that lead there, and by how much each is late.
- `frontier` keeps the branches that no run has taken, and hands out a `plan` for each.

Every run is an ordinary one under a schedule, so no order is tried that a machine could not give.
"""
