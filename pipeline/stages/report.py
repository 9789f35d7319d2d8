"""Write the run's report."""

from labelwarp.files import read_json, write_bytes, write_text
from labelwarp.project.results import read_curves
from labelwarp.project.workspace import EXHIBITS, INFERENCE_SPEED, REPORTS, RUN, Workspace
from labelwarp.research.report.arms import arms_csv
from labelwarp.research.report.contents import pictures_of, report_sections
from labelwarp.research.report.markdown import render_markdown
from labelwarp.research.report.webpage import render_webpage

FIGURES = REPORTS / "figures"


def run(workspace: Workspace) -> None:
    result = read_json(RUN) | {"inference_speed": read_json(INFERENCE_SPEED)}
    sections = report_sections(result, read_curves(), read_json(EXHIBITS), workspace.taxonomy())
    for picture in pictures_of(sections):
        write_bytes(FIGURES / f"{picture.name}.png", picture.png)
    write_text(REPORTS / "arms.csv", arms_csv(result))
    write_text(REPORTS / "report.md", render_markdown(sections, FIGURES.name))
    write_text(REPORTS / "report.html", render_webpage(sections))
