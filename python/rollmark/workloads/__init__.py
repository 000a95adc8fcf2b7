"""The built-in workloads that Rollmark has no kernel for, one module each.

A module is named after its workload, with "_" for "-". The build reads the lines that set `title`,
`description`, `decode` and `train`, so that listing and reporting them needs no Python. For the
same reason they have no settings.
"""
