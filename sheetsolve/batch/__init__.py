"""Running many jobs: pools, clusters, and the journal of what is done."""
