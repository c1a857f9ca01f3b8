"""The ways to compute the law of a walk at a given time, each with a proven error."""
