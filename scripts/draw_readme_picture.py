"""Draw docs/birds.png: the teacher's row above the bundle's. Run it from the project's root."""

from pathlib import Path

import numpy as np

from polyad_runtime import Generator
from polyad_runtime.pictures import encode_png, make_grid
from polyad_train.run import Run

if __name__ == "__main__":
    prompts, teacher = Path("models/bird-prompts.txt").read_text().splitlines(), Run(Path("models/birds-gan"))
    dense = teacher.read_model()[0].draw(teacher.read_tokenizer(), prompts, range(len(prompts)))
    small = Generator.load("models/birds-gan-cp").generate_batch(prompts)
    rows = [make_grid(dense, [""] * len(prompts), len(prompts)), make_grid(small, prompts, len(prompts))]
    Path("docs/birds.png").write_bytes(encode_png(np.concatenate(rows)))
