"""The language of conditions: its expressions, and each operator and function, declared once."""
