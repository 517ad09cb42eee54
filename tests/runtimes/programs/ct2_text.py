"""ct2_text.py MODELS: CTranslate2 continues a prompt with distilgpt2, and translates with T5."""

import json
import sys

# Only its converters need these, and they take seconds to import.
sys.modules["torch"] = sys.modules["transformers"] = None  # type: ignore[assignment]

import ctranslate2  # noqa: E402

generator = ctranslate2.Generator(f"{sys.argv[1]}/gpt2", intra_threads=2)
translator = ctranslate2.Translator(f"{sys.argv[1]}/t5", intra_threads=2)
prompt = ["The", "Ġcapital", "Ġof", "ĠFrance", "Ġis"]
(continued,) = generator.generate_batch(
    [prompt], min_length=8, max_length=8, include_prompt_in_result=False, return_scores=True
)
source = ["▁translate", "▁English", "▁to", "▁German", ":", "▁The", "▁house", ".", "</s>"]
(translated,) = translator.translate_batch([source], beam_size=1, return_scores=True)
printed = {"continued": continued.sequences[0], "translated": translated.hypotheses[0]}
print(json.dumps(printed | {"scores": continued.scores + translated.scores}))
