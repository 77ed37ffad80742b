"""GitHub and Gitea: issues in, pull requests out."""
