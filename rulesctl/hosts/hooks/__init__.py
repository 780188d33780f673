"""The hook that a command-line agent runs at each step. `answers` has the logic, and `agents/` each agent's dialect."""
