"""Saves a decoder with batch normalisation and integer and bool buffers, with what PyTorch decodes from three latents.

Given a file, it loads that into the decoder instead, with strict=True.
"""
import json
import sys

import torch
from safetensors.torch import load_file, save_file
from torch import nn

torch.manual_seed(0)
decoder = nn.Sequential(nn.Linear(2, 4), nn.BatchNorm1d(4), nn.Tanh(), nn.Linear(4, 3))
decoder.register_buffer("mask", torch.tensor([True, False, True]))
decoder.register_buffer("order", torch.tensor([2, 0, 1], dtype=torch.int32))
decoder.register_buffer("palette", torch.tensor([[0, 255]], dtype=torch.uint8))
nn.init.normal_(decoder[1].weight)
nn.init.normal_(decoder[1].bias)
for _ in range(7):
    decoder(torch.randn(16, 2))
decoder.eval()

if len(sys.argv) > 1:
    print(decoder.load_state_dict(load_file(sys.argv[1]), strict=True), decoder[1].num_batches_tracked)
else:
    z = torch.tensor([[0, 0], [1, -0.5], [-0.3, 2]])
    decoded = json.dumps((decoder(z) * decoder.mask).sigmoid().flatten().tolist())
    save_file(decoder.state_dict(), "batchnorm.safetensors", metadata={"decoded": decoded})
