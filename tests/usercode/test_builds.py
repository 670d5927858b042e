"""Own featurizers in whole builds: from the command line, a script and a notebook."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

import featmill
from tests.usercode.conftest import python, write

LOUD = """
    import featmill, helper

    @featmill.featurizer
    def loudness(audio, rate):
        print("thinking")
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


def test_reused_workers_run_each_builds_own_code():
    code = """
        import os
        def f(audio, rate):
            import helper
            return {"x": helper.GAIN * int(open("gain.txt").read()), "process": os.getpid()}
    """
    for folder, gain in [("a", 2), ("b", 3)]:
        write(f"{folder}/own.py", code)
        write(f"{folder}/helper.py", f"GAIN = {gain}")
        write(f"{folder}/gain.txt", str(gain))
    script = """
        import os, numpy as np
        from featmill.parallel import as_finished
        from featmill.usercode import resolve

        class Clip:
            rate = 1
            def signal(self): return np.ones(1)

        for folder in ("a", "../b"):
            os.chdir(folder)
            own = resolve("own.py:f", "audio")
            blocks = as_finished(own.compute, [[Clip()]] * 8, 2, processes=True)
            rows = np.array([result.block for [result] in blocks]).view(float).reshape(8, 2)
            print(set(rows[:, 0].tolist()), os.getpid() in rows[:, 1])
    """
    write("script.py", script)
    assert python("script.py").stdout == "{4.0} False\n{9.0} False\n"


def test_notebook_follows_its_cells_and_helper_files(recordings):
    pytest.importorskip("IPython")
    cells = [
        "import featmill, helper\nOFFSET = 0",
        "@featmill.featurizer\ndef f(audio, rate):\n    return {'x': helper.GAIN / GAIN + OFFSET}",
        "def show(): print('got', featmill.build('audio-mnist', featurizer=f).xy()[0].max())",
        "GAIN = 1; show()",
        "OFFSET = 10; show()",
        "open('helper.py', 'w').write('GAIN = 3'); show()",
        "GAIN = 0\ntry: show()\nexcept featmill.FeatmillError as error: print(error)",
    ]
    write("helper.py", "GAIN = 2")
    shell = "from IPython import InteractiveShell as S\n"
    shell += f"for cell in {cells!r}: S.instance().run_cell(cell).raise_error()"
    done = python("-c", shell, env=os.environ | {"IPYTHONDIR": "ipython"})
    assert done.stdout.startswith("got 2.0\ngot 12.0\ngot 13.0\n")
    assert "helper.GAIN / GAIN + OFFSET" in done.stdout
    assert "uncached" not in done.stderr
