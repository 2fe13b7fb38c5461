"""Is a layer right? The float64 oracle, the probes, the ladder of checks and the known faults."""
