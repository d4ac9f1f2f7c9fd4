"""The suites. To add one, declare its cases and enter it in its module's ``SUITES``."""

from . import breadth, commands, kernel, linear, tuning

SUITES = kernel.SUITES | linear.SUITES | tuning.SUITES | commands.SUITES | breadth.SUITES
DEFAULT_SUITES = ("svc", "klr")
