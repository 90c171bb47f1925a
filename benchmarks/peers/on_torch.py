"""The neural workloads in eager PyTorch, with fused Adam. On the small ones it is far behind JAX."""
import math

import torch
import torch.nn.functional as F

from harness import binary_batches, case, random, report

torch.set_flush_denormal(True)


def network(*widths):
    modules = []
    for inputs, outputs in zip(widths, widths[1:]):
        modules += [torch.nn.Softplus(), torch.nn.Linear(inputs, outputs)]
    return torch.nn.Sequential(*modules[1:])


def negative_log_likelihood(logits, x):
    return F.binary_cross_entropy_with_logits(logits.float(), x, reduction="sum")


def run_chain(potential, weights, position, length, thin, step, friction):
    """Euler steps. The weights collect the mean of their gradient at every thin-th state."""
    velocity = torch.zeros_like(position)
    for k in range(length):
        here = position.requires_grad_()
        potential(here).backward(inputs=[here] + (weights if (k + 1) % thin == 0 else []))
        position = torch.add(here.detach(), velocity, alpha=step)
        kick = torch.empty_like(velocity).normal_(0, math.sqrt(2 * friction * step))
        velocity = kick.add_(velocity, alpha=1 - friction * step).sub_(here.grad, alpha=step)
    torch._foreach_mul_([w.grad for w in weights], thin / length)


def updates(fill_gradients, weights, count, bfloat16):
    optimiser, batches = torch.optim.Adam(weights, lr=1e-3, fused=True), torch.from_numpy(binary_batches(count))

    def run():
        for batch in batches:
            with torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
                fill_gradients(batch)
            optimiser.step()
            optimiser.zero_grad()
    return run, count


@case("vae-train", False)
@case("vae-train-bf16", True)
def vae_train(bfloat16):
    encoder, decoder = network(784, 400, 40), network(20, 400, 784)

    def fill_gradients(x):
        centre, log_variance = encoder(x).float().split(20, dim=1)
        variance = log_variance.exp()
        z = torch.addcmul(centre, variance.sqrt(), torch.randn(128, 20))
        divergence = 0.5 * (centre.square() + variance - log_variance - 1).sum()
        ((negative_log_likelihood(decoder(z), x) + divergence) / 128).backward()
    return updates(fill_gradients, [*encoder.parameters(), *decoder.parameters()], 50, bfloat16)


@case("vae-refine", False)
@case("vae-refine-bf16", True)
def vae_refine(bfloat16):
    encoder, decoder = network(784, 400, 40).requires_grad_(False), network(20, 400, 784)
    weights = list(decoder.parameters())

    def fill_gradients(x):
        start = encoder(x)[:, :20].float().contiguous()
        run_chain(lambda z: negative_log_likelihood(decoder(z), x) + 0.5 * z.square().sum(), weights, start, 20, 5, 0.02, 5)
    return updates(fill_gradients, weights, 5, bfloat16)


@case("deconvolve")
def deconvolve():
    decoder, x = network(1, 64, 64, 1), torch.from_numpy(random.normal(1, 1.1, (1000, 1))).float()

    def potential(u):
        return 0.5 * (F.mse_loss(decoder(u), x, reduction="sum") + u.square().sum())
    return lambda: run_chain(potential, list(decoder.parameters()), torch.zeros(1000, 1), 200, 1, 0.05, 2), 200


report("PyTorch")
