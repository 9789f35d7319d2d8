"""`labelwarp demo` in Chromium. Running a model there needs onnxruntime-web in LABELWARP_TEST_RUNTIME."""

import os
import shutil
import threading
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_sample_image

import labelwarp
from labelwarp import Classifier, LabelwarpError, write_demo
from labelwarp.demo.page import _RUNTIME
from labelwarp.images.decode import Preprocessing, decode_each

NAMES = ("</script><script>alert(1)</script>", "<img src=x onerror=alert(1)>", "{{ 1 + 1 }} 猫")
INPUT = """async ([bytes, recipe]) => {
    const file = new Blob([new Uint8Array(bytes)]);
    return [...await modelInput(file, await decoded(file, recipe), recipe)];
}"""


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on the PATH.")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=quiet)


@pytest.fixture
def visit(browser, tmp_path):
    """Write a model's demo and open it. A script error, a dialog or a request to elsewhere fails the test."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, args=[0.01]).start()
    address, page, faults = f"http://127.0.0.1:{server.server_port}/", browser.new_page(), []
    page.on("pageerror", faults.append)
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda sent: sent.url.startswith((address, "file:")) or faults.append(sent.url))

    def opened(model, runtime):
        page.goto(address + write_demo(model, "site", runtime).as_posix())
        return page

    yield opened
    page.close()
    server.shutdown()
    server.server_close()
    assert faults == []


@pytest.fixture
def runtime():
    return os.environ.get("LABELWARP_TEST_RUNTIME") or pytest.skip("LABELWARP_TEST_RUNTIME is not set")


@pytest.fixture
def empty_runtime():
    Path("package/dist").mkdir(parents=True)
    for name in _RUNTIME:
        Path("package/dist", name).touch()
    return "package"


@pytest.fixture
def odd_file(zoo, model):
    classes = (*NAMES, *zoo.classes[len(NAMES) :])
    return zoo.save(replace(model, rule=replace(model.rule, classes=classes)), Path("odd.onnx"))


def answers(page, files):
    page.set_input_files("#choose", files)
    page.locator("li").last.locator("h2", has_not_text="…").wait_for(timeout=600_000)
    return page.locator("h2").all_text_contents()


def test_the_page_makes_the_input_that_python_makes(visit, classifier_file, empty_runtime):
    page, photo = visit(classifier_file, empty_runtime), Image.fromarray(load_sample_image("china.jpg"))
    (exif := Image.Exif())[0x0112] = 6
    photo.resize((61, 300)).save("tall.png")
    photo.resize((150, 61)).save("wide.png")
    photo.resize((9, 5)).save("tiny.png")
    photo.resize((90, 60)).save("turned.jpg", exif=exif)
    photo.resize((640, 416)).save("large.jpg", exif=exif)
    (clear := photo.resize((50, 50)).convert("RGBA")).paste((9, 9, 9, 0), (0, 0, 20, 20))
    clear.save("clear.png")
    exact = [("wide.png", 1, 0), ("wide.png", 3, 0), ("tiny.png", 3, 0), ("clear.png", 3, 0)]
    # Some releases of Pillow resize a tall image's columns first, which rounds differently.
    for name, version, tolerance in [*exact, ("tall.png", 3, 3), ("turned.jpg", 3, 2), ("large.jpg", 3, 6)]:
        (expected,) = decode_each([Path(name)], Preprocessing(32, version))
        found = page.evaluate(INPUT, [list(Path(name).read_bytes()), {"size": 32, "version": version}])
        assert np.abs(np.reshape(found, expected.shape) - expected).max() <= tolerance, name


def test_names_stay_text_and_the_page_says_what_it_lacks(visit, odd_file, empty_runtime):
    page = visit(odd_file, empty_runtime)
    assert ", ".join(NAMES) in page.inner_text("body")
    assert "onnxruntime-web did not come from runtime/" in page.inner_text("#status")
    assert "cannot read it" in answers(page, [odd_file])[0]
    page.goto(Path("site/index.html").absolute().as_uri())
    assert "needs a web server" in page.inner_text("#status")


def test_the_page_answers_as_python_does(zoo, visit, odd_file, liger, runtime):
    Image.fromarray(liger).save("liger.png")
    files = [*zoo.write(Path("a"), "lion"), Path("liger.png"), *zoo.write(Path("b"), "teapot")]
    lion, feline, _ = (each.answer for each in Classifier.load(odd_file).predict(files))
    expected = [
        f"{NAMES[0]}, {lion.probability:.0%}",
        f"feline, {feline.probability:.0%}",
        "Unlike any class",
    ]
    page = visit(odd_file, runtime)
    assert answers(page, files) == expected
    dropped = "bytes => (t => (t.items.add(new File([new Uint8Array(bytes)], 'x')), t))(new DataTransfer())"
    page.dispatch_event(
        "#drop", "drop", {"dataTransfer": page.evaluate_handle(dropped, [*files[1].read_bytes()])}
    )
    page.locator("li").first.get_by_text(expected[1]).wait_for()


def test_real_photos_get_pythons_answers(runtime, real_data, visit):
    for part in ("train", "test"):
        shutil.unpack_archive(real_data / f"data/coffee_leaves/{part}.tar.xz", part, filter="data")
    train, test = (
        [file for folder in sorted(Path(part).iterdir()) for file in sorted(folder.iterdir())[:count]]
        for part, count in (("train", 8), ("test", 20))
    )
    model = labelwarp.fit(train, [file.parent.name for file in train], encoders="facebook/dinov2-small")
    model.save("leaves.onnx")
    expected = [each.answer and each.answer.label for each in model.predict(test)]
    found = [text.rpartition(",")[0] or None for text in answers(visit("leaves.onnx", runtime), test)]
    print(same := sum(one == other for one, other in zip(found, expected, strict=True)), "of", len(test))
    assert same >= 0.97 * len(test)


def test_only_an_earlier_demo_is_written_over(classifier_file, encoder_file, odd_file):
    assert "loaded from https://cdn.jsdelivr.net/" in write_demo(classifier_file, "site").read_text("utf-8")
    write_demo(odd_file, "site")
    for arguments, message in [
        ((odd_file, "."), "holds other files"),
        ((odd_file, odd_file), "no folder open to you"),
        ((encoder_file, "site"), "knows no classes"),
        ((classifier_file, "site", "nowhere"), "npm install"),
    ]:
        with pytest.raises(LabelwarpError, match=message):
            write_demo(*arguments)
    assert Path("site/model.onnx").read_bytes() == odd_file.read_bytes()
