"""Each module here defines types of plot, which draw inside a panel and describe its axes."""
