import subprocess
import time

import openpyxl

book = openpyxl.Workbook()
book.active["A1"] = "old"
book.save("/home/user/b.xlsx")
subprocess.Popen(
    ["libreoffice", "--calc", "/home/user/b.xlsx"],
    stdout=subprocess.DEVNULL,
    stderr=subprocess.DEVNULL,
)
time.sleep(2)
