"""A build as one HTML page, and its graphs as Mermaid. Everything here only reads the build's files."""
