"""Coverage and mutants, for --thorough."""
