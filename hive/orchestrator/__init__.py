"""The state machine that drives a build."""
