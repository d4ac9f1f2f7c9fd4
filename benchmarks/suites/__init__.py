"""The suites. To add one, declare its cases and enter it in its module's ``SUITES``."""

from . import breadth, commands, kernel, linear, ridge, tables, tuning

SUITES = kernel.SUITES | linear.SUITES | tuning.SUITES | commands.SUITES | breadth.SUITES
SUITES |= ridge.SUITES | tables.SUITES
DEFAULT_SUITES = ("svc", "klr")
