"""Runs under release 0.2.0: fits each label table that arrives on standard input, as its `fit` does."""

import io
import json
import sys
from importlib import import_module
from typing import Any

import pandas as pd
from sklearn.metrics import roc_auc_score

if __name__ == "__main__":
    job: Any = import_module("labelwarp.main_job")
    job.export_classifier = job.render_page = lambda *_: None  # no figure depends on the file or the report
    for line in sys.stdin:
        table = pd.read_json(io.StringIO(line), dtype=False)
        # The release leaves out photos of no class, so they pass for one, and only their scores are used.
        strange = (table.label == "(none of these)").to_numpy()
        table.loc[strange, "label"] = table.label[0]
        embedded, fitted, found = job.run(table, None, {}, job.ReadOptions(), job.FitOptions()).findings
        low, high = found.estimate or (None, None)
        figures = {"accuracy": found.test.balanced_accuracy, "low": low, "high": high}
        figures |= {"wrong": found.test.answers.wrong, "answered": found.test.answers.specific}
        if strange.any():
            features, strange = (
                each[embedded.test_labels >= 0] for each in (embedded.evidence.features, strange)
            )
            decisions = import_module("labelwarp.fitting.assessment").answer(
                fitted.head, found.rule, features
            )[1]
            auc = roc_auc_score(~strange, fitted.head.familiarity(features))
            named = (decisions[strange] < len(found.rule.classes)).mean()
            figures = {"auc": round(100 * auc, 2), "named": round(100 * named, 2)}
        print(json.dumps(figures), flush=True)
