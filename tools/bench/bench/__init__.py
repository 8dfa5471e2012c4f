"""The measurements behind `tools/bench/run`."""
