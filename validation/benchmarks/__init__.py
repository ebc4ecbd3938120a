"""Speed and memory, beside the peers. docs/speed.md is written from their figures."""
