"""The page, in one headless Chromium, against real servers."""
