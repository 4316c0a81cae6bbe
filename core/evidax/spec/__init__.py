"""What all analyses are described with: columns, options, priors, jobs and results. No JAX."""
