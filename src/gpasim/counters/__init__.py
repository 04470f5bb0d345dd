"""Cards, blocks, formulas and pass planning. Pure: none of it needs a loop."""
