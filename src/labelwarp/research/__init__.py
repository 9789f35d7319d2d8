"""The papers: their data sets, networks, training loop, tasks and reports."""
