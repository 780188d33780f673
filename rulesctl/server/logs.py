"""The logger that every part of the server writes to."""

import logging

log = logging.getLogger("rulesctl.server")
