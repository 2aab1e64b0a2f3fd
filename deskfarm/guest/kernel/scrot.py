#!/usr/bin/env python3
"""A substitute for `scrot FILE` where that is missing. Agent S4's repositories expect it."""

import sys

from PIL import ImageGrab

if __name__ == "__main__":
    ImageGrab.grab(xdisplay="").save(sys.argv[-1])
