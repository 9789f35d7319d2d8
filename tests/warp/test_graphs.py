"""Compilation and export."""

import onnxruntime
import pytest
import torch
from torch._dynamo.testing import CompileCounterWithBackend


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.compiler.reset()


def output_and_gradients(warp, layer, h, **options):
    h = h.detach().requires_grad_()
    output = warp(h, **options)
    return output, *torch.autograd.grad(output[:, ::2].square().sum(), [h, *layer.parameters()])


def test_compiled_kernels_equal_eager(problem):
    layer, h = problem("overlapping", 8)
    expected = output_and_gradients(layer, layer, h)
    layer.compile(fullgraph=True)
    torch.testing.assert_close(output_and_gradients(layer, layer, h), expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    ("anchors", "options", "per_call"),
    [
        (20, {"compact": True}, False),
        (8, {"symmetric": True}, False),
        (20, {}, True),
        (8, {"scaling": "released"}, False),
        (20, {"scaling": "released", "symmetric": True}, False),
    ],
    ids=["compact", "symmetric", "anchors_per_call", "released_hinged", "released_symmetric"],
)
def test_every_path_is_one_graph_under_autocast(problem, anchors, options, per_call):
    layer, h = problem("tree", anchors, steps=3, **options)
    call = {"anchors": h.flip(1)} if per_call else {}
    expected = output_and_gradients(layer, layer, h, **call)
    with torch.autocast("cpu", dtype=torch.bfloat16):
        compiled = torch.compile(layer, fullgraph=True, backend="aot_eager")
        found = output_and_gradients(compiled, layer, h, **call)
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)


def test_compiling_is_not_taken_for_exporting_where_torch_confuses_them(problem, monkeypatch):
    layer, h = problem("tree", 20, steps=3)
    monkeypatch.setattr(torch.compiler, "is_exporting", lambda: torch.compiler.is_compiling())
    with torch.autocast("cpu", dtype=torch.bfloat16):
        found = torch.compile(layer, fullgraph=True, backend="aot_eager")(h)
    torch.testing.assert_close(found, layer(h), atol=1e-4, rtol=1e-4)


def test_the_graph_count_stops_growing(problem, features):
    layer, _ = problem(steps=2)
    counter = CompileCounterWithBackend("aot_eager")
    compiled = torch.compile(layer, fullgraph=True, backend=counter)
    optimiser = torch.optim.SGD(layer.parameters(), lr=1e-3)
    counts = []
    for step in range(30):
        layer.delta = 5.0 + step
        layer.set_anchors(features(20, 12, seed=step))
        h = features(6 if step < 10 else 2 + step % 4, 12, seed=100 + step).requires_grad_()
        optimiser.zero_grad()
        output = compiled(h)
        torch.testing.assert_close(output, layer(h))
        output.square().mean().backward()
        optimiser.step()
        counts.append(counter.frame_count)
    assert counts == [1] * 10 + [2] * 20, "only the first short batch may compile again"


@pytest.mark.parametrize(
    ("anchors", "options"),
    [(20, {}), (8, {"compact": True}), (8, {"symmetric": True}), (20, {"scaling": "released"})],
    ids=["feature_space", "anchor_space", "symmetric", "released"],
)
def test_onnx_parity(problem, paper, taxonomies, row_errors, anchors, options):
    layer, h = problem("tree", anchors, rows=37, **options)
    h[36] = 0
    shapes = ({0: torch.export.Dim("batch")},)
    program = torch.onnx.export(layer.frozen(), (h[:3],), dynamo=True, dynamic_shapes=shapes, verbose=False)
    graph = program.model_proto.graph
    assert {node.domain for node in graph.node} == {""}
    assert not {node.op_type for node in graph.node} & {"Loop", "If"}
    session = onnxruntime.InferenceSession(
        program.model_proto.SerializeToString(), providers=["CPUExecutionProvider"]
    )
    for batch in (1, 2, 37):
        found = torch.from_numpy(session.run(None, {graph.input[0].name: h[:batch].numpy()})[0])
        torch.testing.assert_close(found, layer(h[:batch]), atol=1e-4, rtol=0)
    if not layer.symmetric:
        exact = paper.solve(
            taxonomies["tree"], layer.class_matrix(), layer.anchors, layer.delta, h[:2], layer.scaling
        )
        assert row_errors(found[:2], exact).max() < 1e-4
