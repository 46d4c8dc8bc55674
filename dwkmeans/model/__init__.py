"""Values only: the schema, the clusters, statistics that merge, and the fitted model."""
