"""Prints a seeded input: `proteins`, a family in FASTA format, or `picture`, in PPM format."""

import random
import sys

ACIDS = "ACDEFGHIKLMNPQRSTVWY"
WIDTH, HEIGHT = 200, 150


def proteins(dice: random.Random) -> bytes:
    family = ["".join(dice.choices(ACIDS, k=80))]
    while len(family) < 10:
        parent = dice.choice(family)
        mutated = (
            "".join(dice.choices(ACIDS, k=dice.randrange(3))) if dice.random() < 0.15 else a for a in parent
        )
        family.append("".join(mutated))
    return "".join(f">protein{number}\n{protein}\n" for number, protein in enumerate(family)).encode()


def picture(dice: random.Random) -> bytes:
    return f"P6 {WIDTH} {HEIGHT} 255\n".encode() + dice.randbytes(3 * WIDTH * HEIGHT)


sys.stdout.buffer.write({"proteins": proteins, "picture": picture}[sys.argv[1]](random.Random(1)))
