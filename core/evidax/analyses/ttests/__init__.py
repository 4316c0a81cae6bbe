"""t tests, under any prior on the standardised effect."""
