"""Draw the README's pictures. Run it from the project's root."""

from pathlib import Path

import numpy as np

from polyad_runtime import Generator
from polyad_runtime.pictures import Pictures, encode_png, make_grid
from polyad_train.run import Run

_COLOURS, _SEEDS = ("red", "yellow", "blue", "brown", "black", "white"), (12, 20)


def teacher_above_student() -> Pictures:
    prompts, teacher = Path("models/bird-prompts.txt").read_text().splitlines(), Run(Path("models/birds-gan"))
    dense = teacher.read_model()[0].draw(teacher.read_tokenizer(), prompts, range(len(prompts)))
    small = Generator.load("models/birds-gan-cp").generate_batch(prompts)
    return np.concatenate(
        [make_grid(dense, [""] * len(prompts), len(prompts)), make_grid(small, prompts, len(prompts))]
    )


def one_word_changed() -> Pictures:
    """A row for each seed."""
    generator, prompts = (
        Generator.load("models/birds-time-cp"),
        [f"this bird is {one} with a short beak" for one in _COLOURS],
    )
    rows = [generator.generate_batch(prompts, [seed] * len(prompts)) for seed in _SEEDS]
    return np.concatenate([make_grid(row, prompts if row is rows[-1] else (), len(prompts)) for row in rows])


if __name__ == "__main__":
    Path("docs/birds.png").write_bytes(encode_png(teacher_above_student()))
    Path("docs/colours.png").write_bytes(encode_png(one_word_changed()))
