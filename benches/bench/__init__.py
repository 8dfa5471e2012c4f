"""The measurements behind `benches/run`."""
