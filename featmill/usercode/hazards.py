"""Names that reach something which no fingerprint holds and no audit hook sees."""

from types import ModuleType
from typing import Any

from featmill.usercode.bytecode import Mentions, Use

_ENVIRONMENT = "reads the environment. Read it outside the function, into a global"
_CLOCK = "reads the clock"
CHANCE = "draws unseeded random numbers. Use numpy.random.default_rng(SEED) in the function"
_HIDDEN = "hides what it reaches. Name those modules and values in the code"
_PROCESS = "depends on the process that it runs in"

_BY_OWNER = {
    "os": {"getpid": _PROCESS, "getppid": _PROCESS, "urandom": CHANCE},
    "path": {"expandvars": _ENVIRONMENT},
    "sys": {"argv": _PROCESS, "stdin": _PROCESS, "modules": _HIDDEN, "_getframe": _HIDDEN},
    "builtins": {
        "input": _PROCESS,
        **dict.fromkeys(("eval", "exec", "globals", "__import__"), _HIDDEN),
    },
    "importlib": dict.fromkeys(("import_module", "reload", "__import__"), _HIDDEN),
    "pkgutil": {"resolve_name": _HIDDEN},
    "datetime": dict.fromkeys(("now", "utcnow", "today"), _CLOCK),
    "date": {"today": _CLOCK},
    "Timestamp": dict.fromkeys(("now", "utcnow", "today"), _CLOCK),
    "uuid": dict.fromkeys(("uuid1", "uuid4"), CHANCE),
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
REFLECTION |= {"getmembers", "__getattr__"}
# With these, any global that it has the name of.
WHOLE_SCOPE = {"globals", "eval", "exec"}
# With these, when a declared file was written matters as its content does.
FILE_TIMES = {"getmtime", "getctime", "st_mtime", "st_mtime_ns", "st_ctime", "st_ctime_ns"}
# These open files from compiled code or from other processes, where they cannot be watched.
UNWATCHED = {"ctypes", "duckdb", "h5py", "netCDF4", "onnxruntime", "polars", "pyarrow", "tables"}
UNWATCHED |= {"audioread", "av", "cffi", "essentia", "parselmouth", "tensorflow", "torchaudio"}
UNWATCHED |= {"dask", "joblib", "multiprocessing"}
UNWATCHED_NAMES = {"ProcessPoolExecutor", "imread", "CascadeClassifier", "readNet", "VideoCapture"}
UNWATCHED_NAMES |= {"_path_exists", "_path_isdir", "_path_isfile"}  # os.path's, on Windows


def spelt_out(use: Use, values: dict[str, Any], code: Mentions) -> Use:
    """A use with the names that its library knows it by, whatever the user imported it as."""
    owner, name, bare = use
    if not owner:
        if name in code.aliases:
            *_, owner, name = f".{code.aliases[name]}".split(".")
        elif name in code.globals and name not in values:
            owner = "builtins"
    elif owner in code.aliases:
        owner = code.aliases[owner].rpartition(".")[2]
    elif owner in values:
        known = isinstance(values[owner], ModuleType | type)
        owner = values[owner].__name__.rpartition(".")[2] if known else "?"
    return Use(owner, name, bare)


def hazard(use: Use, names: set[str]) -> str | None:
    """What this does that makes its result unrepeatable, if anything, in code with these names."""
    if use.name in ("environ", "environb", "getenv", "getenvb") and use.owner:
        return _ENVIRONMENT
    if use.name in _SEEDABLE:
        return CHANCE if use.called_bare else None
    if use.owner == "torch" and use.name.startswith(("rand", "bernoulli", "multinomial")):
        return None if "manual_seed" in names else CHANCE
    if use.owner == "secrets" or (use.owner == "random" and use.name != "Generator"):
        return CHANCE
    return _BY_OWNER.get(use.owner, {}).get(use.name)
