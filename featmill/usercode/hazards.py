"""Names that reach something which no fingerprint holds and no audit hook sees."""

from featmill.usercode.bytecode import Use

_ENVIRONMENT = "reads the environment. Read it outside the function, into a global"
_CLOCK = "reads the clock"
_CHANCE = "draws unseeded random numbers. Use numpy.random.default_rng(SEED) in the function"
_HIDDEN = "hides which code runs. Import and call that code by name"
_PROCESS = "depends on the process that it runs in"

_BY_OWNER = {
    "os": {"getpid": _PROCESS, "getppid": _PROCESS, "urandom": _CHANCE},
    "path": {"expandvars": _ENVIRONMENT},
    "sys": {"argv": _PROCESS, "stdin": _PROCESS, "modules": _HIDDEN, "_getframe": _HIDDEN},
    "builtins": {"input": _PROCESS, **dict.fromkeys(("eval", "exec", "__import__"), _HIDDEN)},
    "importlib": dict.fromkeys(("import_module", "reload", "__import__"), _HIDDEN),
    "datetime": dict.fromkeys(("now", "utcnow", "today"), _CLOCK),
    "date": {"today": _CLOCK},
    "Timestamp": dict.fromkeys(("now", "utcnow", "today"), _CLOCK),
    "uuid": dict.fromkeys(("uuid1", "uuid4"), _CHANCE),
    "time": {
        clock + unit: _CLOCK
        for clock in ("time", "perf_counter", "monotonic", "process_time", "localtime", "gmtime")
        for unit in ("", "_ns")
    },
}
_BY_OWNER["posix"] = _BY_OWNER["nt"] = _BY_OWNER["os"]
_SEEDABLE = ("default_rng", "RandomState", "Random", "SeedSequence", "PCG64", "MT19937", "Philox")

# With these, the code can reach any attribute of a module without naming it.
REFLECTION = {"getattr", "hasattr", "vars", "dir", "__dict__", "attrgetter", "methodcaller"}
REFLECTION |= {"getmembers", "globals", "eval", "exec", "import_module", "__import__", "modules"}
# With these, any global.
WHOLE_SCOPE = {"globals", "eval", "exec"}
# These open files from compiled code, where they cannot be watched.
UNWATCHED = {"ctypes", "duckdb", "h5py", "netCDF4", "onnxruntime", "polars", "pyarrow", "tables"}
UNWATCHED |= {"av", "cffi", "essentia", "parselmouth", "tensorflow", "torchaudio"}
UNWATCHED_NAMES = {"imread", "CascadeClassifier", "readNet", "VideoCapture"}


def hazard(use: Use) -> str | None:
    """What this does that makes its result unrepeatable, if anything."""
    if use.name in ("environ", "environb", "getenv", "getenvb") and use.owner:
        return _ENVIRONMENT
    if use.name in _SEEDABLE:
        return _CHANCE if use.called_bare else None
    if use.owner == "secrets" or (use.owner == "random" and use.name != "Generator"):
        return _CHANCE
    return _BY_OWNER.get(use.owner, {}).get(use.name)
