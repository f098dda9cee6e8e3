"""One set of cases, with one expected result, on every real engine. `scripts/conformance` runs it."""
