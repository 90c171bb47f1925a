"""The workloads in JAX, and the cases of BenchmarkSurvey: one call of a compiled value and gradient each."""
import jax
import jax.numpy as jnp
import numpy as np

from harness import case, random, report
from on_jax import compiled, forward, network, softplus

F32, F64 = np.float32, np.float64


def differentiated(cost, wrt, *data):
    return compiled(jax.value_and_grad(cost), 1, wrt, *data)


def normals(dtype, sd, *shape):
    return random.normal(0, sd, shape).astype(dtype)


def indices(n, limit):
    return (limit * random.random(n) ** 2).astype(int)


def squares(x):
    return jnp.square(x).sum()


@case("product-37x501x13", F32, 1, (37, 501), (501, 13))
@case("product-1000", F32, 1, (1000, 1000), (1000, 1000))
@case("product-512-f64", F64, 1, (512, 512), (512, 512))
@case("product-denormal", F32, 1e-40, (200, 300), (300, 100))
@case("products-32x50x64", F32, 1, (32, 50, 64), (32, 64, 50))
@case("products-5000x3x3", F64, 1, (5000, 3, 3), (5000, 3, 3))
def product(dtype, size, left, right):
    return differentiated(lambda p: squares(p[0] @ p[1]), (normals(dtype, size, *left), normals(dtype, 1, *right)))


@case("classifier-1", F32, 1, 784, 300, 100, 10)
@case("classifier-7", F32, 7, 37, 501, 13)
@case("classifier-4096", F32, 4096, 784, 300, 100, 10)
@case("classifier-f64", F64, 100, 784, 300, 100, 10)
def classifier(dtype, rows, *widths):
    def cost(net, x, labels):
        return jnp.take_along_axis(jax.nn.log_softmax(forward(net, x)), labels[:, None], 1).mean()
    return differentiated(cost, network(*widths, dtype=dtype), normals(dtype, 1, rows, widths[0]), indices(rows, widths[-1]))


@case("regression-100000x5", 100000, 5)
@case("regression-2000x300", 2000, 300)
def regression(rows, columns):
    return differentiated(lambda w, x: softplus(x @ w).sum(), normals(F64, 0.1, columns), normals(F64, 1, rows, columns))


@case("convolution-1", 1, 3, 64)
@case("convolution-32", 32, 1, 28)
def convolution(images, channels, side):
    def cost(filters, x):
        for f in filters:
            x = jax.nn.relu(jax.lax.conv(x, f, (1, 1), "SAME"))
            x = jax.lax.reduce_window(x, -np.inf, jax.lax.max, (1, 1, 2, 2), (1, 1, 2, 2), "VALID")
        return squares(x)
    filters = normals(F32, 0.3, 16, channels, 3, 3), normals(F32, 0.1, 32, 16, 3, 3)
    return differentiated(cost, filters, normals(F32, 1, images, channels, side, side))


@case("recurrent")
def recurrent():
    def cost(p, x, h):
        return squares(jax.lax.scan(lambda h, row: (jnp.tanh(row @ p[0] + h @ p[1]), None), h, x)[0])
    weights = normals(F32, 0.1, 30, 100), normals(F32, 0.1, 100, 100)
    return differentiated(cost, weights, normals(F32, 1, 40, 24, 30), normals(F32, 1, 24, 100))


@case("groups")
def groups():
    def cost(p, x, group):
        return softplus(x + p[1] * p[0][group]).sum() + squares(p[0])
    return differentiated(cost, (normals(F64, 1, 9000), F64(0.7)), normals(F64, 1, 200000), indices(200000, 9000))


@case("embedding")
def embedding():
    return differentiated(lambda table, i: jnp.tanh(table[i]).sum(), normals(F32, 1, 5000, 50), indices(3000, 5000))


@case("sum-axis-0", jnp.sum, 0)
@case("sum-axis-1", jnp.sum, 1)
@case("sum-axis-2", jnp.sum, 2)
@case("max-axis-1", jnp.max, 1)
@case("logsumexp-axis-2", jax.nn.logsumexp, 2)
def reduction(reduce, axis):
    return differentiated(lambda x: squares(reduce(x, axis)), normals(F32, 1, 70, 130, 90))


@case("mixture")
def mixture():
    def cost(centres, x):
        return jax.nn.logsumexp(-0.5 * (x - centres) ** 2, 1).sum()
    return differentiated(cost, normals(F64, 1, 3), normals(F64, 1, 50000, 1))


@case("transpose")
def transpose():
    return differentiated(lambda x: squares(x + x.T), normals(F32, 1, 700, 700))


@case("waves")
def waves():
    return differentiated(lambda p: ((jnp.sin(p[0]) + 2) ** p[1]).sum(), (normals(F32, 3, 100000), F32(1.7)))


report("JAX")
