"""What the library and the service both speak: priors, results and descriptions. No JAX."""
