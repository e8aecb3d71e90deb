"""Drives the real binary. Nothing here depends on a fixture, so other suites can import it."""
