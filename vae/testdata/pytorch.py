"""Trains a small VAE on the tests' bars, and saves its decoder with what PyTorch decodes from three latents."""
import json

import torch
from safetensors.torch import save_file
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits

torch.manual_seed(0)
x = torch.eye(4).repeat_interleave(4, dim=1).repeat(16, 1)
encoder = nn.Sequential(nn.Linear(16, 8), nn.Tanh(), nn.Linear(8, 4))
decoder = nn.Sequential(nn.Linear(2, 8), nn.Tanh(), nn.Linear(8, 16))
adam = torch.optim.Adam([*encoder.parameters(), *decoder.parameters()], 0.02)
for _ in range(300):
    mean, log_variance = encoder(x).chunk(2, dim=1)
    z = mean + (log_variance / 2).exp() * torch.randn_like(mean)
    divergence = (mean**2 + log_variance.exp() - log_variance - 1).sum() / 2
    adam.zero_grad()
    (binary_cross_entropy_with_logits(decoder(z), x, reduction="sum") + divergence).backward()
    adam.step()

z = torch.tensor([[0, 0], [1, -0.5], [-0.3, 2]])
decoded = json.dumps(decoder(z).sigmoid().flatten().tolist())
save_file(decoder.state_dict(), "pytorch.safetensors", metadata={"decoded": decoded})
