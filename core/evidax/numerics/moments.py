"""The mean and the variance of a mixture, in one pass and without cancellation."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array


class Moments(NamedTuple):
    weight: Array
    mean: Array
    variance: Array

    @classmethod
    def nothing(cls, like: Array) -> "Moments":
        return cls(*[jnp.zeros_like(like)] * 3)

    def merge(self, other: "Moments") -> "Moments":
        weight = self.weight + other.weight
        inverse = 1 / jnp.maximum(weight, 1e-300)
        own, theirs = self.weight * inverse, other.weight * inverse
        between = theirs * (other.mean - self.mean) ** 2
        variance = own * (self.variance + between) + theirs * other.variance
        return Moments(weight, own * self.mean + theirs * other.mean, variance)
