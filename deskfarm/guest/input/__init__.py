"""Patches that make pyautogui's keys and clicks arrive as they were sent."""
