"""Node maintenance, through the API of NVIDIA's maintenance-operator.

`queue/` decides which request starts next. `work/` takes a started one through its phases and
cleans up after it. The modules here hold what both know.
"""
