"""What conditions can and can't do together: the proofs and examples that lint and diff share."""
