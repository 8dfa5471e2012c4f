"""What the lab's programs share: their common options and the way they end."""

import argparse
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from .host import LabError, announce
from .images import Addition
from .qemu import GuestTimeout


def parser(description: str | None) -> argparse.ArgumentParser:
    made = argparse.ArgumentParser(description=description)
    made.add_argument(
        "--add",
        action="append",
        default=[],
        type=Addition.parse,
        metavar="FILE[:PLACE]",
        help="copy a file, with its shared libraries, or a folder in; by default onto the PATH",
    )
    return made


def existing_file(text: str) -> Path:
    if not Path(text).is_file():
        raise argparse.ArgumentTypeError(f"{text}: no such file")
    return Path(text)


def exit_with(main: Callable[[], int]) -> NoReturn:
    # An exception, unlike the default action, takes the guest and its temporary folder along.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        sys.exit(main())
    except (LabError, OSError) as error:
        announce(str(error))
        sys.exit(124 if isinstance(error, GuestTimeout) else 125)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
