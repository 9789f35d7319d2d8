"""Write the run's report."""

from labelwarp.files import read_json, write_bytes, write_text
from labelwarp.project import classify
from labelwarp.project.layout import ARMS, EXHIBITS, FIGURES, MARKDOWN, PAGE, RUN
from labelwarp.project.results import read_curves
from labelwarp.project.task import PipelineTask
from labelwarp.report.findings import Findings
from labelwarp.report.page import render_page
from labelwarp.report.summary import summary_lines
from labelwarp.research.report.contents import pictures_of, report_sections
from labelwarp.research.report.facts import arms_csv
from labelwarp.research.report.fitted import fit_sections
from labelwarp.research.report.rendering import render_markdown, render_webpage


def run(task: PipelineTask) -> None:
    result = read_json(RUN)
    sections, page = task.report(result)
    write_text(FIGURES / ".gitkeep", "")  # Git keeps no empty folder, and DVC would miss it in a clone
    for picture in pictures_of(sections):
        write_bytes(FIGURES / f"{picture.name}.png", picture.png)
    write_text(ARMS, arms_csv(result))
    write_text(MARKDOWN, render_markdown(sections, FIGURES.name))
    write_text(PAGE, page)
