"""Every operator and function of expressions. Each is declared once, with its syntax, types, meaning and wording."""

from rulesctl.language.functions.arithmetic import ARITHMETIC
from rulesctl.language.functions.lists import LISTS
from rulesctl.language.functions.operators import OPERATORS
from rulesctl.language.functions.shell import SHELL
from rulesctl.language.functions.text import TEXT
from rulesctl.language.functions.time import TIME

FUNCTIONS = {each.name: each for each in (*OPERATORS, *TEXT, *LISTS, *ARITHMETIC, *TIME, *SHELL)}
