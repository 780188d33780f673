"""Review on GitHub: the check, its comment, and CODEOWNERS."""
