"""Desktops that run OSWorld's guest server and nothing of ours: custom disks, attached machines."""
