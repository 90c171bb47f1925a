"""The workloads in JAX. Each loop is compiled whole, so Python takes no part in it."""
import jax
import jax.numpy as jnp
import numpy as np
import optax

from harness import binary_batches, case, digits, gamma_sample, random, report

jax.config.update("jax_enable_x64", True)
KEY = jax.random.key(1)


@jax.custom_jvp
def softplus(x):
    """As jax.nn.softplus, but its derivative does not need its value, which is faster."""
    return jnp.logaddexp(x, 0)


@softplus.defjvp
def _(xs, dxs):
    return softplus(*xs), jax.nn.sigmoid(*xs) * dxs[0]


def compiled(function, units, *args):
    function, args = jax.jit(function), jax.device_put(args)
    return lambda: jax.block_until_ready(function(*args)), units


def network(*widths, dtype=np.float32):
    return [(random.normal(0, n ** -0.5, (n, m)).astype(dtype), np.zeros(m, dtype)) for n, m in zip(widths, widths[1:])]


def forward(layers, x):
    for depth, (weight, bias) in enumerate(layers):
        x = (softplus(x) if depth else x) @ weight + bias
    return x


def negative_log_likelihood(logits, x):
    return (softplus(logits) - logits * x).sum()


def chain_mean(potential, theta, start, key, length, thin, step, friction):
    """The mean gradient in theta at every thin-th state of an Euler chain."""
    def advance(position, velocity, slope, noise):
        kick = noise * (2 * friction * step) ** 0.5 - step * slope
        return position + step * velocity, velocity * (1 - friction * step) + kick

    def stretch(i, carried):
        state, mean = carried
        noise = jax.random.normal(jax.random.fold_in(key, i), (thin,) + start.shape, start.dtype)
        if thin > 1:
            state = jax.lax.fori_loop(
                0, thin - 1, lambda k, s: advance(*s, jax.grad(potential)(s[0], theta), noise[k]), state)
        slope, gradient = jax.grad(potential, argnums=(0, 1))(state[0], theta)
        return advance(*state, slope, noise[-1]), optax.tree_utils.tree_add(mean, gradient)

    zero = optax.tree_utils.tree_zeros_like
    total = jax.lax.fori_loop(0, length // thin, stretch, ((start, zero(start)), zero(theta)))[1]
    return jax.tree.map(lambda leaf: leaf * (thin / length), total)


@case("gamma-100", 100, 10000)
@case("gamma-100k", 100000, 30)
def gamma(n, length):
    def run(x, theta):
        def potential(z, theta):
            k = 10 * jax.nn.sigmoid(theta[0] + z * theta[1])
            return (0.5 * z ** 2 + jax.lax.lgamma(k) + (1 - k) * jnp.log(x) + x).sum()
        return chain_mean(potential, theta, jnp.zeros(n), KEY, length, 1, 0.05, 2)
    return compiled(run, length, gamma_sample(n), np.array([2, 0.5]))


@case("deconvolve")
def deconvolve():
    def run(x, decoder):
        def potential(u, decoder):
            return 0.5 * (jnp.square(forward(decoder, u) - x) + u ** 2).sum()
        return chain_mean(potential, decoder, jnp.zeros((1000, 1), x.dtype), KEY, 200, 1, 0.05, 2)
    return compiled(run, 200, random.normal(1, 1.1, (1000, 1)).astype(np.float32), network(1, 64, 64, 1))


def updates(gradient, theta, count):
    rule = optax.adam(learning_rate=1e-3)

    def run(theta, batches):
        def update(i, carried):
            theta, moments = carried
            change, moments = rule.update(gradient(theta, batches[i], jax.random.fold_in(KEY, i)), moments)
            return optax.apply_updates(theta, change), moments
        return jax.lax.fori_loop(0, count, update, (theta, rule.init(theta)))[0]
    return compiled(run, count, theta, binary_batches(count))


@case("vae-train")
def vae_train():
    def bound(theta, x, key):
        code = forward(theta["encoder"], x)
        centre, log_variance = code[:, :20], code[:, 20:]
        z = centre + jnp.exp(0.5 * log_variance) * jax.random.normal(key, (128, 20), x.dtype)
        divergence = 0.5 * (centre ** 2 + jnp.exp(log_variance) - log_variance - 1).sum()
        return (negative_log_likelihood(forward(theta["decoder"], z), x) + divergence) / 128
    return updates(jax.grad(bound), {"encoder": network(784, 400, 40), "decoder": network(20, 400, 784)}, 100)


@case("vae-refine")
def vae_refine():
    encoder = network(784, 400, 40)

    def gradient(decoder, x, key):
        def potential(z, decoder):
            return negative_log_likelihood(forward(decoder, z), x) + 0.5 * (z ** 2).sum()
        return chain_mean(potential, decoder, forward(encoder, x)[:, :20], key, 20, 5, 0.02, 5)
    return updates(gradient, network(20, 400, 784), 10)


@case("svrg")
def svrg():
    def run(x, y, picks, anchor):
        def slope(score, label):
            return -label * jax.nn.sigmoid(-label * score)
        anchored = slope(x @ anchor, y)
        mean = anchored @ x / 60000

        def step(t, w):
            i = picks[t]
            return w - 0.005 * ((slope(x[i] @ w, y[i]) - anchored[i]) * x[i] + mean + 1e-4 * w)
        return jax.lax.fori_loop(0, 60000, step, anchor)
    return compiled(run, 1, *digits(), random.integers(60000, size=60000), np.zeros(784))


if __name__ == "__main__":
    report("JAX")
