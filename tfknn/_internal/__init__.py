"""Input checks, chunked loops, tracing, variables and memory. Nothing here is public."""
