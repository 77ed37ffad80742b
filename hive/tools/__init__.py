"""The built-in toolkits, one package each."""
