"""Write the run's report."""

from labelwarp.files import read_json, write_bytes, write_text
from labelwarp.project.layout import ARMS, FIGURES, MARKDOWN, PAGE, RUN
from labelwarp.project.task import PipelineTask
from labelwarp.research.report.contents import pictures_of
from labelwarp.research.report.kinds import run_of
from labelwarp.research.report.rendering import render_markdown


def run(task: PipelineTask) -> None:
    result = read_json(RUN)
    sections, page = task.report(result)
    write_text(FIGURES / ".gitkeep", "")  # Git keeps no empty folder, and DVC would miss it in a clone
    for picture in pictures_of(sections):
        write_bytes(FIGURES / f"{picture.name}.png", picture.png)
    write_text(ARMS, run_of(result).arms_csv())
    write_text(MARKDOWN, render_markdown(sections, FIGURES.name))
    write_text(PAGE, page)
