"""A scenario for each feature, at any size, drawn from a seed so that none can be tuned to."""

from validation.benchmarks.features import applications, grid, network, studies

FEATURES = grid.FEATURES | applications.FEATURES | network.FEATURES | studies.FEATURES
"""Each name ends with what the size counts."""
