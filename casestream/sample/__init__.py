"""Model-written, model-labelled cases and a routing table, for the demo and the tests."""

from pathlib import Path

CASES = Path(__file__).with_name("cases.csv")
ROUTES = Path(__file__).with_name("routes.csv")
