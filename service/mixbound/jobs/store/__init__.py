"""What Redis holds: one module for each kind of key, and the scripts that change several keys in one step."""
