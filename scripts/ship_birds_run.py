"""Copy a birds run into models/: kernels in fp16, no resume state, and our own prompts for the captions and phrases.

python -m scripts.ship_birds_run RUN DATA models/NAME
"""

import shutil
import sys
from pathlib import Path

from msgspec.structs import replace

from polyad_runtime.storage.files import to_json, write_atomically
from polyad_runtime.tokenizer import split_words
from polyad_train.data import read_test_data, read_training_data
from polyad_train.data.vocabulary import Usage
from polyad_train.runs.run import Run, read_tensors, write_tensors
from scripts.bird_prompts import make_prompts

_PROMPTS = 3000
_EXAMPLES = Path(__file__).parents[1] / "models/bird-prompts.txt"


def ship(source: Run, data: str, shipped: Run) -> None:
    size = source.read_config().settings.model.size
    training = read_training_data(data, size)
    splits = filter(None, (training, read_test_data(data, size)))
    captions = {" ".join(split_words(caption)) for split in splits for caption in split.all_captions()}
    model, summary = source.read_model()
    shipped.folder.mkdir(parents=True, exist_ok=True)
    for path in (source.config_path, source.vocabulary_path):
        shutil.copy(path, shipped.folder)
    heads = read_tensors(source.heads_path)[0] if source.heads_path.exists() else {}
    # The discriminators would add 3.5 MB to each run.
    if embedder := {name: tensor for name, tensor in heads.items() if name.startswith("embedder/")}:
        write_tensors(shipped.heads_path, embedder, None)
    write_atomically(shipped.prompts_path, to_json(make_prompts(_PROMPTS, avoiding=captions)))
    examples = dict.fromkeys(_EXAMPLES.read_text(encoding="utf-8").splitlines(), 1)
    write_atomically(shipped.usage_path, to_json(replace(Usage.measure(training.captions), phrases=examples)))
    weights = {name: tensor.half() if tensor.dim() > 1 else tensor for name, tensor in model.state_dict().items()}
    write_tensors(shipped.weights_path, weights, summary)


if __name__ == "__main__":
    run, data, out = sys.argv[1:]
    ship(Run(Path(run)), data, Run(Path(out)))
