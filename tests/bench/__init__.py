"""`make bench`: each module named in `__main__.PARTS` has a `run(bench)` that prints figures."""
