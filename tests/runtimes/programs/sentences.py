"""sentences.py MODEL ROUNDS: sentence-transformers embeds two batches in each round."""

import json
import sys

from sentence_transformers import SentenceTransformer

model = SentenceTransformer(sys.argv[1], device="cpu")
sentences = [f"The fox jumps over {count} lazy dogs. " * 8 for count in range(8)]
print(json.dumps([model.encode(sentences, batch_size=4).tolist() for _ in range(int(sys.argv[2]))]))
