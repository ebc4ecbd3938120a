import runpy
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def test_the_learner_does_better_than_no_control_and_worse_on_a_bad_network():
    example = runpy.run_path(str(ROOT / "python/examples/learn_voltage_control.py"))
    good, bad = example["environment"]("20ms", 0.0), example["environment"]("2s", 0.5)
    gain = example["learn"](good)
    score = example["score"]
    assert score(good, gain) > max(score(good, 0.0), score(bad, gain))
