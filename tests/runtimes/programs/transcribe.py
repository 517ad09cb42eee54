"""transcribe.py MODEL SOUND COMPUTE_TYPE BEAMS ROUNDS [MODE]: faster-whisper, with two threads.

In the mode `errors`, the encoder and the decoder each throw once, before the rounds. In the mode
`workers`, two replicas of the model transcribe at once, with one thread each.
"""

import json
import sys
import time
import wave
from concurrent.futures import ThreadPoolExecutor

import numpy as np

# Only its converters need these, and they take seconds to import.
sys.modules["torch"] = sys.modules["transformers"] = None  # type: ignore[assignment]

from faster_whisper import WhisperModel  # noqa: E402

folder, sound, compute_type, beams, rounds, *mode = sys.argv[1:]
workers = 2 if mode == ["workers"] else 1
model = WhisperModel(
    folder, "cpu", compute_type=compute_type, cpu_threads=2 // workers, num_workers=workers
)
with wave.open(sound) as file:
    audio = np.frombuffer(file.readframes(file.getnframes()), "<i2") / np.float32(32768)


def error_of(function, *arguments, **options):
    try:
        function(*arguments, **options)
    except (ValueError, RuntimeError) as error:
        return repr(error)


def transcribe(_):
    begin = time.perf_counter()
    segments, _ = model.transcribe(audio, "en", beam_size=int(beams), temperature=0)
    found = [(each.text, each.tokens, each.avg_logprob, each.no_speech_prob) for each in segments]
    return found, time.perf_counter() - begin


errors = []
if mode == ["errors"]:
    errors.append(error_of(model.encode, np.zeros((3, 3000), np.float32)))
    # The model has only 448 positions.
    encoded = model.encode(np.zeros((80, 3000), np.float32))
    prompt = [50361, *[100] * 460, 50258, 50259, 50359]
    errors.append(error_of(model.model.generate, encoded, [prompt], max_length=1000))
with ThreadPoolExecutor(workers) as pool:
    outputs, seconds = zip(*pool.map(transcribe, range(int(rounds))), strict=True)
print(json.dumps({"output": outputs, "errors": errors, "seconds": seconds}))
