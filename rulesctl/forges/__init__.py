"""Review on GitHub and GitLab. Each has one module, and they share the checks, the comment and CODEOWNERS."""
