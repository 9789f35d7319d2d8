"""Gather the run into one result, and write its report."""

from labelwarp.files import atomic_path, read_json, write_json, write_text
from labelwarp.project.results import gather_run
from labelwarp.project.workspace import CURVES, EXHIBITS, REPORTS, RUN, Workspace
from labelwarp.report.arms import arms_csv
from labelwarp.report.contents import pictures_of, report_sections
from labelwarp.report.markdown import render_markdown
from labelwarp.report.webpage import render_webpage

FIGURES = REPORTS / "figures"


def run(workspace: Workspace) -> None:
    curves = {
        name: read_json(CURVES / f"{name}.json") for name in ("baseline", "control", "finetuned", "delta")
    }
    result = gather_run(workspace.settings, curves)
    sections = report_sections(result, curves, read_json(EXHIBITS), workspace.taxonomy())
    for picture in pictures_of(sections):
        with atomic_path(FIGURES / f"{picture.name}.png") as partial:
            partial.write_bytes(picture.png)
    write_json(RUN, result)
    write_text(REPORTS / "arms.csv", arms_csv(result))
    write_text(REPORTS / "report.md", render_markdown(sections, FIGURES.name))
    write_text(REPORTS / "report.html", render_webpage(sections))
