"""One module for each way of showing a report. Each keeps users' text as text."""
