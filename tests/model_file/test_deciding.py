import numpy as np
import pytest
from onnx import TensorProto, helper, shape_inference

from labelwarp.model_file.deciding import write_decision
from labelwarp.model_file.nodes import Part, rows_model
from labelwarp.model_file.runtime import open_session
from labelwarp.validation.decision import DecisionRule
from labelwarp.validation.evaluation import Answers, evaluate

RULE = DecisionRule(("cat", "dog", "owl"), {"pet": [0, 1]})


def test_ten_thousand_classes_are_decided_exactly_without_doubles():
    count, generator = 10_000, np.random.default_rng(0)
    order = generator.permutation(count)
    groups = {
        f"{size} from {start}": order[start : start + size].tolist()
        for size in (3, 10, 70, 1000, 9999)
        for start in range(0, count - size + 1, size)
    }
    rule = DecisionRule(tuple(map(str, range(count))), groups)
    probabilities = np.full((5, count), 2e-8)  # each too small to change a float32 sum near 1
    for row, size in enumerate((3, 10, 70, 1000, 9999)):
        probabilities[row, order[[-size - 1, -2] if size == 3 else [0, size - 1]]] = 0.4999
    model = rows_model("probabilities", "probabilities", count)
    write_decision(Part(model.graph), rule)
    model.graph.output.extend(map(helper.make_empty_tensor_value_info, ["decision", "decision_probability"]))

    session = open_session(model.SerializeToString(), "cpu")
    _, decisions, found = session.run(None, {"probabilities": probabilities.astype(np.float32)})
    expected = ["3 from 9996", "10 from 0", "70 from 0", "1000 from 0", "9999 from 0"]
    assert [rule.answers[decision] for decision in decisions] == expected
    np.testing.assert_allclose(found, rule.masses(probabilities)[range(5), decisions], rtol=0, atol=3e-6)
    kinds = {each.type.tensor_type.elem_type for each in shape_inference.infer_shapes(model).graph.value_info}
    assert TensorProto.FLOAT in kinds and TensorProto.DOUBLE not in kinds
    assert model.ByteSize() < 1e6


@pytest.mark.parametrize(
    ("decisions", "expected"),
    [([0, 3, 3, 4], Answers(25, 25, 75, 33.33)), ([4, 4, 4, 4], Answers(0, 0, 0, None))],
)
def test_an_evaluation_counts_confusions_and_answers(decisions, expected):
    found = evaluate(RULE, np.array([0, 1, 0, 0]), np.array(decisions), np.array([0, 0, 2, 2]))
    assert found.confusion == {"cat": {"cat": 1, "dog": 1}, "owl": {"cat": 2}}
    assert found.answers == expected
