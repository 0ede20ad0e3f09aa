"""Compare an encoder's states on the GPU with those on the CPU, and time both.

python experiments/resolver_gpu.py ENCODER CORPUS
"""

import sys
import time

import numpy as np
import torch

import metaopt
from metaopt.coreference.neural.encoder import Encoder, load
from metaopt.coreference.neural.states import uncached_states


def main() -> None:
    encoder, documents = Encoder.named(sys.argv[1]), metaopt.read_corpus(sys.argv[2])
    tokeniser, network = load(encoder)
    if network.device.type != "cuda":
        sys.exit("PyTorch finds no GPU.")
    torch.set_num_threads(1)
    found = []
    for name in (torch.cuda.get_device_name(), "One CPU core, in float32"):
        uncached_states(documents[0].words, tokeniser, network, encoder.version)
        start = time.perf_counter()
        states = [uncached_states(d.words, tokeniser, network, encoder.version) for d in documents]
        found.append(np.concatenate(states))
        print(f"{name}: {len(found[-1]) / (time.perf_counter() - start):,.0f} words a second")
        network.cpu()
    gpu, cpu = found
    difference = np.abs(gpu["state"].astype(float) - cpu["state"]).max()
    print(f"The states of {len(gpu):,} words differ by at most {difference:.4f}.")
    print(f"{(gpu['back'] == cpu['back']).mean():.2%} of the attended words are the same.")


if __name__ == "__main__":
    main()
