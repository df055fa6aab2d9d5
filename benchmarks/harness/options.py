"""The command line."""

import argparse
import re
from collections.abc import Callable
from pathlib import Path

from .lineup import OURS
from .peers import Peer
from .suites import SUITES

USAGE = """%(prog)s [OPTION...] [SUITE...] [programs FOLDER]
       %(prog)s show FILE [--plot FILE]"""

DESCRIPTION = """Compares libopenpop with libgomp and LLVM's libomp on the same binaries.

suites (the default is the first four):
  constructs       the cost of each construct, and the bare floors
  kernels          our kernels on one machine; as the table 'crowded', with four threads a CPU
  nodes            the kernels on two one-core nodes, against libgomp on the same cores
  startup          loading, the first region, and starting and ending a job
  programs FOLDER  NPB, LULESH, XSBench, Rodinia and PARSEC programs that you have built; as
                   'scaling', on two nodes, beside NPB's MPI versions if they are in FOLDER too;
                   as 'paper', on one node, with speeds by hand, dynamic and HetProbe

'show' prints the tables of a stored comparison again. The status is 1 if a run failed or gave a
wrong result, and 2 for bad input. A missed goal is no failure."""


def whole(most: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not re.fullmatch(r"[0-9]{1,9}", text) or not 1 <= int(text) <= most:
            raise argparse.ArgumentTypeError(f"'{text}' is not a whole number from 1 to {most}")
        return int(text)

    return parse


def _pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not name or not equals:
        raise argparse.ArgumentTypeError(f"'{text}' does not have the form NAME=VALUE")
    return name, value


def _peer(text: str) -> Peer:
    name, library = _pair(text)
    if name == OURS:
        raise argparse.ArgumentTypeError(f"the name {OURS} is taken")
    return Peer(name, Path(library))


def pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"'{text}' is not a regular expression: {error}") from error


def _speeds(text: str) -> str:
    if not re.fullmatch(r"\d*\.?\d+(,\d*\.?\d+)+", text) or 0 in map(float, text.split(",")):
        raise argparse.ArgumentTypeError(f"'{text}' is not a speed for each domain, such as 3,1")
    return text


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        usage=USAGE,
        description=DESCRIPTION,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("words", nargs="*", help=argparse.SUPPRESS)
    add("--rounds", type=whole(1000), default=3, metavar="N", help="runs of each case on each runtime (3)")
    add("--only", type=pattern, metavar="PATTERN", help="the cases whose TABLE/CASE this expression matches")
    add("--list", action="store_true", help="name the cases, and run none")
    add("--json", type=Path, metavar="FILE", help="store the results here (bench-DATE-TIME.json)")
    add("--plot", type=Path, metavar="FILE", help="draw them here (the JSON file's name, with .svg)")
    add("--build", type=Path, metavar="FOLDER", help="libopenpop's build (this folder, or else build/)")
    add(
        "--peers",
        action="append",
        default=[],
        type=Path,
        metavar="FOLDER",
        help="a conda environment with peers, or a folder of them",
    )
    add(
        "--peer",
        action="append",
        default=[],
        type=_peer,
        metavar="NAME=LIBRARY",
        help="one more runtime with libgomp's ABI",
    )
    add(
        "--env", action="append", default=[], type=_pair, metavar="NAME=VALUE", help="a setting for every run"
    )
    add("--whole-runs", action="store_true", help="time a kernel's process, and not only its main phase")
    add("--tiny", action="store_true", help="give the kernels tiny inputs, to try the set-up")
    add("--timeout", type=whole(604800), default=600, metavar="SECONDS", help="a longer run fails (600)")
    add(
        "--speeds", type=_speeds, default="1,1", metavar="LIST", help="the speeds by hand, one a domain (1,1)"
    )
    add("--chunk", type=whole(10**8), default=1, metavar="N", help="the dynamic configuration's chunk (1)")
    return parser


def parse() -> argparse.Namespace:
    """Turns the words into `suites`, `programs` and `show`."""
    parser = _parser()
    options = parser.parse_intermixed_args()
    options.suites, options.programs, options.show = [], None, None
    words = iter(options.words or SUITES)
    for word in words:
        if word in ("programs", "show"):
            path = next(words, None)
            if path is None or getattr(options, word):
                parser.error(f"'{word}' takes one {'file' if word == 'show' else 'folder'}")
            setattr(options, word, Path(path))
        elif word not in SUITES:
            parser.error(f"there is no suite '{word}': use {', '.join(SUITES)} or programs FOLDER")
        elif word not in options.suites:
            options.suites.append(word)
    if options.show and (options.suites or options.programs or options.json or options.only):
        parser.error("'show' takes a file and --plot, and nothing else")
    for folder in options.peers:
        if not folder.is_dir():
            parser.error(f"--peers: {folder} is not a folder")
    return options
