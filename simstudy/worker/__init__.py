"""Inside a worker process: load the user's functions, call them, and watch what they read."""
