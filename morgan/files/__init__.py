"""From the bytes of a CSV, TSV or xlsx file to a frame of cells, and back. Only the commands need it."""
