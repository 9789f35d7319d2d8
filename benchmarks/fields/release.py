"""Runs under release 0.2.0: fits each label table that arrives on standard input, as its `fit` does."""

import io
import json
import sys
from importlib import import_module
from typing import Any

import pandas as pd

if __name__ == "__main__":
    job: Any = import_module("labelwarp.main_job")
    job.export_classifier = job.render_page = lambda *_: None  # no figure depends on the file or the report
    for line in sys.stdin:
        table = pd.read_json(io.StringIO(line), dtype=False)
        found = job.run(table, None, {}, job.ReadOptions(), job.FitOptions()).findings.assessment
        low, high = found.estimate or (None, None)
        figures = {"accuracy": found.test.balanced_accuracy, "low": low, "high": high}
        answers = {"wrong": found.test.answers.wrong, "answered": found.test.answers.specific}
        print(json.dumps(figures | answers), flush=True)
