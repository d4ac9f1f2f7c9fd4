"""The entry point: it runs a subcommand, and turns whatever goes wrong into one line."""

import gc
import signal
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from fastklr._commands.console import tell
from fastklr._files.process import abandon_output, take_over_process


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        if arguments is None:
            take_over_process()
            gc.set_threshold(100_000)  # rows are many short-lived lists, without cycles
        from fastklr._commands.options import parse

        try:
            options = parse(arguments)
        finally:  # --help and --version exit here, and argparse hides a failed write.
            sys.stdout.flush()
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: tell(f"fastklr: warning: {message}")
            import_module(f"fastklr._commands.{options.command}").run(options)
        sys.stdout.flush()
    except KeyboardInterrupt:
        tell("fastklr: interrupted")
        return 128 + signal.SIGINT
    except BrokenPipeError:  # the reader, such as head, has all that it wants
        abandon_output()
        return 141
    except OSError as error:
        subject = f"{error.filename}: " if error.filename else ""
        abandon_output()
        return _fail(subject + (error.strerror or str(error)))
    except MemoryError:
        return _fail("there is not enough memory for this data")
    except (ValueError, ImportError) as error:
        return _fail(str(error))
    except Exception as error:
        if sys.flags.dev_mode:
            raise
        return _fail(f"{error!r} (a fault of fastklr; PYTHONDEVMODE=1 shows where)")
    return 0


def _fail(message: str) -> int:
    tell(f"fastklr: error: {message}")
    return 1
