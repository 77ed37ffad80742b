"""How much the tests notice: sabotage by default, and coverage and mutants with --thorough."""
