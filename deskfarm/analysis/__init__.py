"""Statistics over results: reports, comparisons of runs, and exports."""
