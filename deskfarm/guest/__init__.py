"""All that runs inside a desktop.

It runs on the image's Python as the package `deskfarm_guest`, so its imports are relative. Every
Python in the desktop loads this file through `input.hook`, so it imports nothing.
"""
