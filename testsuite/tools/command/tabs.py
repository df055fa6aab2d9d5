"""tabs.py COMPLETION: types each line of the input and a tab into bash, and prints what it becomes."""

import os
import pty
import re
import sys

START_OF_LINE = "\x01"


def read_until(terminal: int, pattern: str) -> re.Match[str]:
    text = ""
    while not (found := re.search(pattern, text)):
        text += os.read(terminal, 4096).decode()
    return found


def main() -> None:
    child, terminal = pty.fork()
    if child == 0:
        settings = {"TERM": "dumb", "INPUTRC": os.devnull, "HISTFILE": "", "PS1": "ready>"}
        os.execvpe("bash", ["bash", "--norc", "-i"], {**os.environ, **settings, "COMPLETION": sys.argv[1]})
    read_until(terminal, "ready>")
    os.write(terminal, b'source "$COMPLETION"; show() { echo "<""<$(history 1)>>"; }\n')
    read_until(terminal, "ready>")
    for line in sys.stdin.read().splitlines():
        os.write(terminal, f"{line}\t{START_OF_LINE}show # \n".encode())
        print(read_until(terminal, r"<<.*show # (.*)>>\s*ready>")[1].rstrip())
    os.close(terminal)
    os.waitpid(child, 0)


main()
