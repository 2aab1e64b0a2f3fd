"""Saves for the agent from inside the grader, as CUA-Gym's graders do."""

import time

import openpyxl
import pyautogui

pyautogui.hotkey("ctrl", "s")
time.sleep(1)
print("REWARD:", float(openpyxl.load_workbook("/home/user/b.xlsx").active["A1"].value == 42))
