"""The parts of the model fit, which `estimation.fit` puts together. Read `search`, then `descent`."""
