"""Read, load and call steps in each language. `table.py` lists the languages."""
