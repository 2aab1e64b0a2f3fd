"""From a free slot to the first step of a Calc task, in a group of 8, beside the release.

A slot is free when an attempt has ended, or at first when the run is submitted. The first step is
the model's first request. Every episode counts, the first and cold one too. Each side has its
default number of spare desktops, which in the release are blank.
"""
