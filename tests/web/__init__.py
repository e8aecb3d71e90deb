"""The web page, as the binary serves it, in headless Chromium."""
