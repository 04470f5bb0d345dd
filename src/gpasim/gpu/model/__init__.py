"""What work costs on a card, and which hardware events it raises. All of it is modelled."""
