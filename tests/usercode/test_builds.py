"""Own featurizers in whole builds: from the command line, a script and a notebook."""

import json
import os
import subprocess
import sys
import threading

import numpy as np
import pytest

import featmill
from featmill.formats.audio.decoder import AudioDecoder
from tests.making import encoded, put
from tests.usercode.conftest import cell, column, python, write

LOUD = """
    import os, featmill, helper
    print("loading")

    @featmill.featurizer
    def loudness(audio, rate):
        print("thinking"), os.write(1, b"aloud")
        return {"rms": helper.GAIN * float((audio ** 2).mean() ** 0.5)}
"""


def build(*options):
    return json.loads(python("-m", "featmill", "build", "audio-mnist", "--json", *options).stdout)


def test_command_line_computes_again_only_after_a_helper_changes(recordings):
    write("code/loud.py", LOUD)
    for gain, computed in [(2, 10), (2, 0), (3, 10)]:
        write("code/helper.py", f"GAIN = {gain}")
        built = build("--featurizer", "code/loud.py:loudness")
        table = featmill.load(built["tables"][0])
        assert built["computed"] == computed
        assert table.xy()[0][:, 0] == pytest.approx(gain * recordings)
    assert table.recipe["featurizer"] == ["loud.py:loudness"]


def test_exception_names_the_file_and_shows_the_users_line(recordings):
    write("own.py", "def f(audio, rate):\n    return {'x': 1 / float(audio[0] - 2 / 32)}")
    call = [sys.executable, "-m", "featmill", "build", "audio-mnist", "--featurizer", "own.py:f"]
    done = subprocess.run([*call, "--skip-bad"], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "")
    assert "Error: 0_02_0.wav: own.py:f failed" in done.stderr
    assert done.stderr.count('File "') == 1
    assert "1 / float(audio[0] - 2 / 32)" in done.stderr


def test_undeclared_file_is_never_stale(recordings, capsys):
    def f(audio, rate):
        return {"x": np.loadtxt("gain.txt")}

    for gain in (2, 3):
        write("gain.txt", str(gain))
        assert featmill.build("audio-mnist", featurizer=f).xy()[0].tolist() == [[gain]] * 10
        assert "f runs uncached: it reads gain.txt" in capsys.readouterr().err


def test_notebook_follows_its_cells_and_helper_files(recordings):
    pytest.importorskip("IPython")
    cells = [
        "import featmill, helper\nOFFSET = 0",
        "@featmill.featurizer\ndef f(audio, rate):\n    return {'x': helper.GAIN / GAIN + OFFSET}",
        "def show(): print('got', featmill.build('audio-mnist', featurizer=f).xy()[0].max())",
        "GAIN = 1; show()",
        "OFFSET = 10; show()",
        "open('helper.py', 'w').write('GAIN = 30'); show()",
        "import importlib; importlib.reload(helper); show()",
        "%load_ext autoreload\n%autoreload 2",
        "open('helper.py', 'w').write('GAIN = 400'); import os; os.utime('helper.py', (4e9, 4e9))",
        "show()",
        "GAIN = 0\ntry: show()\nexcept featmill.FeatmillError as error: print(error)",
    ]
    write("helper.py", "GAIN = 2")
    shell = "from IPython import InteractiveShell as S\n"
    shell += f"for cell in {cells!r}: S.instance().run_cell(cell).raise_error()"
    done = python("-c", shell, env=os.environ | {"IPYTHONDIR": "ipython"})
    assert done.stdout.startswith("got 2.0\ngot 12.0\ngot 12.0\ngot 40.0\ngot 410.0\n")
    assert "helper.GAIN / GAIN + OFFSET" in done.stdout
    assert done.stderr.count("uncached") == done.stderr.count("reload it") == 1


SETS = {
    "global": ("NAMES = set('abcdef')", "{name: 1 for name in NAMES}"),
    "literal": ("", "{name: 1 for name in {'f', 'e', 'd', 'c', 'b', 'a'}}"),
    "listed": ("NAMES = list(set('abcdef'))", "dict.fromkeys(NAMES, 1)"),
    "keys": ("A = dict.fromkeys('abcdef', 1)", "{name: 1 for name in A.keys() & A.keys()}"),
}


def test_column_order_does_not_depend_on_the_hash_seed(images):
    for name, (code, row) in SETS.items():
        write(f"{name}.py", f"{code}\ndef f(image): return {row}")
    write("written.py", "def f(image): return {'z': len(set(image.flat)), 'a': 1}")
    script = f"""if True:
        import featmill
        for name in {[*SETS, "written"]}:
            print("".join(featmill.build("images", "im", featurizer=name + ".py:f").features))
    """
    for seed in "12":
        settings = {"PYTHONHASHSEED": seed, "FEATMILL_CACHE": seed}
        printed = python("-c", script, env=os.environ | settings).stdout
        assert printed.split() == [*["abcdef"] * len(SETS), "za"]


def test_numbered_keys_of_a_function_with_a_set_stay_in_order(images):
    def f(image):
        return {f"x{number}": len(set(image.flat)) for number in range(11)}

    assert featmill.build("images", "im", featurizer=f).features == list(f(np.ones(1)))


def test_streamed_file_keeps_its_place_in_the_order(recordings, here, monkeypatch):
    monkeypatch.setattr(AudioDecoder, "whole_bytes", 20_000)
    put("data/0_04_0.wav", encoded(np.zeros(20_000)))
    counter = cell("SEEN = []\ndef f(audio, rate): return {'x': SEEN.append(1) or len(SEEN)}")
    table = featmill.build("audio-mnist", featurizer=counter)
    assert table.column("x").tolist() == list(range(1, 11))


def test_build_leaves_the_host_and_its_other_threads_alone(images, importable, capfd):
    write("helper.py", "def pause(): pass")
    write(
        "code/own.py", "import helper\ndef f(image): return {'x': print('own') or helper.pause()}"
    )
    import helper

    seen = []

    def look():
        seen.append((sys.modules.get("helper") is helper, os.getcwd()))
        print("printed"), os.write(1, b"written\n")

    def pause():
        (thread := threading.Thread(target=look)).start()
        return thread.join() or 1

    helper.pause, stdout = pause, sys.stdout
    featmill.build("images", "im", featurizer="code/own.py:f", limit=1, split="none")
    out, err = capfd.readouterr()
    assert set(seen) == {(True, os.getcwd())}
    assert (set(out.split()), sys.stdout) == ({"printed", "written"}, stdout)
    assert "own\n" in err


POOLS = """
    import concurrent.futures, multiprocessing, os, featmill
    from featmill.usercode.own import OwnFeaturizer

    OwnFeaturizer.start_seconds, OwnFeaturizer.batch_files = 1e-9, 2

    def build(gain):
        def f(image):
            print(os.getpid(), file=open(f"{gain}.log", "a"))
            return {"x": gain * image.max()}
        table = featmill.build("images", "im", featurizer=f, jobs=2)
        return int(table.column("x").sum()), len(set(open(f"{gain}.log"))) > 1

    if __name__ == "__main__":
        context = multiprocessing.get_context("fork" if os.name == "posix" else "spawn")
        print(build(1))
        with concurrent.futures.ProcessPoolExecutor(1, context) as pool:
            print(pool.submit(build, 2).result())
        with context.Pool(1) as pool:
            print(pool.apply(build, [3]))
"""


def test_build_in_a_pools_worker_ends(images):
    write("pools.py", POOLS)
    printed = python("pools.py", timeout=120).stdout
    assert printed.splitlines() == ["(55, True)", "(110, True)", "(165, False)"]


def test_failure_in_a_worker_shows_the_users_line(images, worker):
    write("own.py", "def f(image):\n    return {'x': 1 / float(image.max() - 9)}")
    with pytest.raises(featmill.FeatmillError, match=r"(?s)b/8.pgm: own.py:f failed.*1 / float"):
        column("own.py:f")
    assert worker.batches


def test_only_the_function_that_cannot_be_sent_stays_here(images, worker, capsys):
    held = cell("import threading\nL = threading.Lock()\ndef f(image): return {'x': L.locked()}")
    assert column([held, lambda image: {"y": 1}]) == ([0] * 10, 10)
    assert worker.batches
    assert capsys.readouterr().err.count("runs in this process only: it cannot be pickled") == 1
