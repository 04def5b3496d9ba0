"""Builds and simulates the P-256 system, and measures what its switching activity gives away."""
