# The Service behind which tests/cluster/user.py serves scripted models.
allowedHosts: [models.default.svc.cluster.local]
