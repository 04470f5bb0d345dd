"""Runs work on the card: queues, lists, fences, and the sharing of the card among them."""
