"""Runs the shards of `priviot serve --scheduler` on Ray. It carries ciphertext, and reads none."""
