"""Jobs: starting them, and deciding and recording their checkpoints."""
