"""Support for the tests of fine-tuning, here and in tests/cluster."""
