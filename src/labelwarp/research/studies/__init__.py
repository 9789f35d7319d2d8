"""Studies: which runs one holds, how they become one result, and its figure."""
