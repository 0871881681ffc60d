"""The functions for `--reference`."""

import numpy as np


def negated(a):
    return -a


def negated_column(a):
    return -a.T


def product(a, b):
    return a * b


def negated_and_scaled(a):
    return -a, -1024 * a


def total(a):
    return a.sum()


def conjugated(a):
    return np.conjugate(a)


def last(a):
    return a[-1]
