import json
from pathlib import Path

import pytest

from engine.insight.scenarios.simulation import simulate

SCENARIOS = sorted((Path(__file__).parent.parent / "scenarios").glob("*.json"))


@pytest.mark.parametrize("path", SCENARIOS, ids=lambda path: path.stem)
def test_a_scenario_meets_its_expectations(session, path):
    scenario = json.loads(path.read_text())
    assert scenario["expect"]
    assert simulate(session, scenario).differences == []
