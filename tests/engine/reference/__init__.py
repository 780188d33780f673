"""The meaning of rules, written plainly from docs/conditions.md and docs/rules.md. It shares no logic with rulesctl.

It reads documents rather than the model, so it checks the conversion too. None is unknown.
"""
