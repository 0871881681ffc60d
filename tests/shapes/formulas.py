"""`--reference` functions for the kernels of styles.h."""

import numpy as np


def dot(x, y):
    return x @ y


def gemm(alpha, a, b, beta, c):
    return alpha * (a @ b) + beta * c


def softmax(x):
    terms = np.exp(x - x.max())
    return terms / terms.sum()


def layer_norm(x, w, b):
    return (x - x.mean()) / np.sqrt(x.var() + 1e-6) * w + b
