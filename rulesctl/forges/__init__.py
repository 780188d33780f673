"""Review on the sites that host git repositories."""
