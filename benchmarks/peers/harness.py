"""What the peers' scripts share. Each prints a line of JSON for every case that it has, of those named as arguments."""
import gzip
import json
import os
import pathlib
import sys
import timeit

import numpy as np

CASES = {}
random = np.random.default_rng(1)


def case(name, *args):
    """Registers a function that sets a case up, and returns a callable with the number of units that one call does."""
    def register(build):
        CASES[name] = lambda: build(*args)
        return build
    return register


def report(library):
    for name in sys.argv[1:] or CASES:
        if name in CASES:
            run, units = CASES[name]()
            run()  # compiles
            calls = max(1, int(0.2 / timeit.timeit(run, number=1)))
            seconds = np.median(timeit.repeat(run, number=calls, repeat=5)) / calls / units
            print(json.dumps({"case": name, "peer": library, "seconds": seconds}), flush=True)


def _idx(kind, header):
    raw = next(pathlib.Path(os.environ["SAGD_MNIST"]).glob(f"train-{kind}*")).read_bytes()
    return np.frombuffer(gzip.decompress(raw) if raw[:2] == b"\x1f\x8b" else raw, np.uint8)[header:]


def digits():
    """MNIST's training images in [0, 1], and a label of +1 for the digits 5 to 9 or else -1."""
    return _idx("images", 16).reshape(60000, 784) / 255, np.where(_idx("labels", 8) > 4, 1.0, -1.0)


def binary_batches(count):
    return (digits()[0][:count * 128] > 0.5).astype(np.float32).reshape(count, 128, 784)


def gamma_sample(n):
    return random.gamma(10 / (1 + np.exp(-random.normal(2, 0.5, n))))
