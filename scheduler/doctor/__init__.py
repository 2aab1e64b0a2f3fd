"""The checks behind `deskfarm doctor` and `helm test`."""
