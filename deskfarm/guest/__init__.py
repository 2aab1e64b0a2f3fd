"""All the code that runs inside a desktop.

`init` is a desktop's first process, and `server` answers the worker's requests. `input` patches
pyautogui, `kernel` runs the code agent's cells, and `helper` does the server's work on a machine
that has only OSWorld's guest server.

The package runs on the image's Python as `deskfarm_guest`, so its imports are relative. Every
Python in the desktop loads this file through `input.hook`, so this file imports nothing.
"""
