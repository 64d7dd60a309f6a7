"""Steps in other languages than Python."""
