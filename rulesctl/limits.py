"""Every size limit, in one place. docs/limits.md states the same numbers."""

MIB = 1024 * 1024

FILE_BYTES = 16 * MIB
FILE_DEPTH = 64
FILE_ALIASED_VALUES = 500_000  # what aliases add to one file, were they written out
PATH_CHARACTERS = 1_000
PATTERN_CHARACTERS = 10_000
EXPRESSION_CHARACTERS = 10_000
EXPRESSION_DEPTH = 64
EXPRESSION_NODES = 10_000  # with its `let`s written out
EXPRESSION_STEPS = 1_000_000  # for one expression on one step
WRITTEN_DIGITS = 400  # of a number in an expression, written out; every float fits
NUMBER_DIGITS = 4_000
MEMORY_ENTRIES = 10_000
MEMORY_ITEMS = 100_000  # that `each` gives for one call
MEMORY_ENTRY_BYTES = 1 * MIB
MEMORY_BYTES = 16 * MIB
MESSAGE_BYTES = 1 * MIB  # of one message that is kept
CONVERSATION_MESSAGES = 10_000  # this limit and the next are for each speaker
CONVERSATION_BYTES = 4 * MIB
LATEST_MESSAGES = 20  # for a judged rule

PAYLOAD_BYTES = 32 * MIB
PAYLOAD_DEPTH = 250
NAME_CHARACTERS = 500  # tool names, run ids and step ids
REASON_CHARACTERS = 4_000
ADDRESS_CHARACTERS = 500  # one address with its name, under `as: email`
SHELL_CHARACTERS = 2_000_000  # of one shell line, with the scripts and expansions inside it counted again
SHELL_PARTS = 50_000
SHELL_DEPTH = 32
SAME_VALUES = 1_000  # combinations of the `same` values of one call
CONTROLLER_CHARACTERS = 128_000  # about the 32k tokens that Jev reads
CONTROLLER_REPLY_BYTES = 8 * MIB
LOG_BYTES = 256 * MIB  # one JSON value in a log or a file of tool definitions
RELEASE_BYTES = 1 * MIB
BUNDLE_BYTES = 128 * MIB
REQUEST_BYTES = 8 * MIB
STORE_SECONDS = 10.0  # how long one wait for the store may last
