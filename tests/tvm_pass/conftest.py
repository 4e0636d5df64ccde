import importlib.util

collect_ignore_glob = [] if importlib.util.find_spec("tvm") else ["test_*.py"]
