"""Turn a study into a graph of calls, with fingerprints that say when its rows are stale."""
