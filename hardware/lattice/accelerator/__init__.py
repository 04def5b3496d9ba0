"""Configures, simulates and synthesises the polynomial multiplier and the Gaussian sampler."""
