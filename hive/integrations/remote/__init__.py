"""Work from an AgentsHive server: the protocol's client, and the jobs that its tasks become."""
