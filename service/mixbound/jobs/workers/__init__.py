"""The processes that run tasks: a supervisor keeps workers alive, and each worker watches its runner."""
