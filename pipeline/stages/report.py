"""Gather the run into one result, and write its report."""

from labelwarp.files import read_json, write_json, write_text
from labelwarp.project.results import gather_run
from labelwarp.project.workspace import CURVES, REPORTS, RUN, Workspace
from labelwarp.report.arms import arms_csv
from labelwarp.report.figures import draw_figures
from labelwarp.report.markdown import render_report


def run(workspace: Workspace) -> None:
    curves = {
        name: read_json(CURVES / f"{name}.json") for name in ("baseline", "control", "finetuned", "delta")
    }
    result = gather_run(workspace.settings, curves)
    figures = draw_figures(result, curves, REPORTS / "figures")
    write_json(RUN, result)
    write_text(REPORTS / "arms.csv", arms_csv(result))
    write_text(REPORTS / "report.md", render_report(result, figures))
