"""How long Browse takes to open, scroll and search a large folder."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import uvicorn
from PIL import Image

from benchmarks.main_job.browser import on_page
from benchmarks.main_job.measured import Measured
from labelwarp.advice.adviser import Adviser
from labelwarp.encoders.compute import Compute
from labelwarp.encoders.passes import Passes
from labelwarp.fit_options import FitOptions
from labelwarp.heads.data import TrainingData
from labelwarp.images.digest import content_digest
from labelwarp.labelling.app import make_app
from labelwarp.labelling.job import Job
from labelwarp.labelling.learner import Learner
from labelwarp.labelling.serving import listener
from labelwarp.labelling.state import LabellingState
from labelwarp.labelling.view import View
from labelwarp.readers.options import INFERRED
from labelwarp.steps.embedding import Embedded

_PHOTOS, _CLASSES, _LABELS, _WIDTH, _SIDE, _REPEATS = 50_000, 100, 1000, 64, 32, 20

# From each action until a frame has been drawn with the captions in view, and then with their photos too.
_TIME_STEPS = """async (repeats) => {
  const byId = (id) => document.getElementById(id);
  const frame = () => new Promise(requestAnimationFrame);
  const wall = byId("wall-frame");
  const inView = (tile) =>
    tile.offsetTop < wall.scrollTop + wall.clientHeight &&
    tile.offsetTop + tile.offsetHeight > wall.scrollTop;
  const allHave = (property) =>
    byId("browse").ariaBusy === "false" &&
    [...byId("wall").children].filter(inView).every((tile) => tile.querySelector("img")[property]);
  const go = (name) => document.querySelector(`nav [data-screen=${name}]`).click();
  const change = (id, value) => Object.assign(byId(id), { value }).dispatchEvent(new Event("change"));
  const steps = {
    "Open Browse": () => go("browse"),
    "Scroll a page": () => wall.scrollBy(0, wall.clientHeight),
    "Jump far": (turn) => wall.scrollTo(0, (wall.scrollHeight * (turn + 1)) / (repeats + 1)),
    "Filter": () => change("show", "guessed"),
    "Choose a class": (turn) => byId("shelves").children[turn + 1].click(),
    "Back to all photos": () => (byId("show").value = "all", byId("shelves").firstChild.click()),
    "Search": (turn) => (byId("named").value = `${turn}7`, change("show", "all")),
  };
  const times = Object.fromEntries(Object.keys(steps).map((name) => [name, []]));
  for (let turn = 0; turn < repeats; turn++) {
    for (const [name, act] of Object.entries(steps)) {
      await new Promise((resolve) => setTimeout(resolve, 100));
      const start = performance.now();
      act(turn);
      do await frame();
      while (!allHave("src"));
      const captioned = performance.now() - start;
      while (!allHave("naturalWidth")) await frame();
      times[name].push([captioned, performance.now() - start]);
    }
    byId("named").value = "";
    go("progress");
  }
  return times;
}"""


def steps(data: Path) -> Measured:
    table = Measured(
        f"Milliseconds until Browse shows the tiles in view, over {_REPEATS} rounds, with {_PHOTOS:,} "
        f"synthetic photos of {_SIDE} px in {_CLASSES} classes. Chromium and the server share the processor, "
        "and no refit runs.",
        ["Step", "Captions, median", "Captions, slowest", "Photos, median", "Photos, slowest"],
    )
    with TemporaryDirectory() as folder:
        _write_photos(Path(folder, "photos"))
        timed = on_page([__name__, folder], _TIME_STEPS, _REPEATS)
    for step, times in timed.items():
        table.add(step, *(f"{each:.0f}" for each in np.percentile(times, [50, 100], axis=0).T.ravel()))
    return table


def _serve(folder: Path) -> None:
    job = Job.of(folder / "photos", None, folder / "model.onnx", {}, INFERRED, FitOptions())
    with listener(0, job) as listening, job.store() as store:
        learner = Learner(job, store.key_of)
        learner.view = View(Adviser(_embedded(job)), store.key_of, (), nested_labels=True)
        app = make_app(LabellingState(store, learner), learner, "token")
        print(f"http://127.0.0.1:{listening.getsockname()[1]}/token/", flush=True)
        uvicorn.Server(uvicorn.Config(app, log_config=None, lifespan="off")).run([listening])


def _write_photos(root: Path) -> None:
    """A photo's class is its number modulo the classes."""
    generator = np.random.default_rng(0)
    for number in range(_PHOTOS):
        folder = root / (f"class {number % _CLASSES}" if number < _LABELS else "unlabelled")
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray(generator.integers(0, 256, (_SIDE, _SIDE, 3), np.uint8)).save(
            folder / f"{number}.jpg"
        )


def _embedded(job: Job) -> Embedded:
    """Features are drawn about a mean for each class, in place of an encoder's."""
    dataset, generator = job.read(), np.random.default_rng(0)
    truth = np.array([int(Path(str(image)).stem) % _CLASSES for image in dataset.images])
    features = generator.normal(size=(_CLASSES, _WIDTH))[truth] + generator.normal(size=(len(truth), _WIDTH))
    return Embedded(
        dataset,
        Passes(
            dataset.images,
            list(map(content_digest, dataset.images)),
            (),
            dataset.preprocessing(_SIDE),
            Compute(),
        ),
        data=TrainingData.of(features, dataset.labels, dataset.classes),
        scales=np.ones(_WIDTH),
        widths=[_WIDTH],
        test_labels=np.full(len(truth), -1),
    )


if __name__ == "__main__":
    _serve(Path(sys.argv[1]))
