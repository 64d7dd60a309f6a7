"""Name and digest what a step reads besides its code: files and environment variables."""
