"""Downloading a dataset to where `build` looks for it.

Everything is downloaded, checked and unpacked in a hidden folder, which builds do not look into,
and only then moved into place.
"""

import logging
import os
import shutil
import sys
import time
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

from featmill import datasets, limits
from featmill.atomic import PARTIAL, move, partial_beside, writing
from featmill.datasets.audio_mnist import DEMO
from featmill.errors import BadFile, FeatmillError, UsageError
from featmill.messages import listed, progress, say, sized
from featmill.sources.folder import Folder

_SILENCE_SECONDS = 30
_ABANDONED_SECONDS = 3600
_UNPACKED_BYTES = 8 << 30  # AudioMNIST takes 2 GB
_PIMA_SHAPE = 768, 9


@dataclass(frozen=True)
class Download:
    base: str  # the address up to the file's name
    name: str
    hash: str | None = None
    check: Callable[[Path], None] | None = None  # for a file whose hash is not known
    unpacks_to: str | None = None  # the folder that a zip of recordings becomes

    @property
    def result(self) -> str:
        return self.unpacks_to or self.name


@dataclass(frozen=True)
class Fetched:
    folder: Path
    downloaded: list[str]
    kept: list[str]  # already there


def _check_pima(path: Path) -> None:
    try:
        rows = [[float(cell) for cell in line.split(b",")] for line in path.read_bytes().split()]
    except ValueError:
        rows = []
    if [len(row) for row in rows] != [_PIMA_SHAPE[1]] * _PIMA_SHAPE[0]:
        raise BadFile("the answer is not {} rows of {} numbers".format(*_PIMA_SHAPE))


_AUDIO_MNIST = "https://github.com/soerenab/AudioMNIST/archive/refs/heads/"
_MNIST = "https://ossci-datasets.s3.amazonaws.com/mnist/"
_PIMA = "https://raw.githubusercontent.com/jbrownlee/Datasets/master/"
DOWNLOADS = {
    "audio-mnist": [Download(_AUDIO_MNIST, "master.zip", unpacks_to="AudioMNIST-master")],
    "mat-digits": [
        Download(_MNIST, "train-images-idx3-ubyte.gz", "md5:f68b3c2dcbeaaa9fbdd348bbdeb94873"),
        Download(_MNIST, "train-labels-idx1-ubyte.gz", "md5:d53e105ee54ea40749a09fcbcd1e9432"),
        Download(_MNIST, "t10k-images-idx3-ubyte.gz", "md5:9fb629c4189551a2d022fa330f9573f3"),
        Download(_MNIST, "t10k-labels-idx1-ubyte.gz", "md5:ec29112dd5afa0611ce80d1b7f02629c"),
    ],
    "pima": [Download(_PIMA, "pima-indians-diabetes.csv", check=_check_pima)],
}


def fetch(name: str, mirror: str | None = None, force: bool = False) -> Fetched:
    """Download what the dataset's folder lacks, or with `force` all of it again.

    `mirror` replaces each address up to the name.
    """
    data = Path(os.path.expanduser(os.environ.get("FEATMILL_DATA") or "data"))
    if name == "demo":
        return _demo(data / name, force)
    dataset = datasets.dataset_named(name)
    if dataset.name not in DOWNLOADS:
        raise UsageError(
            f"{dataset.name} cannot be fetched; only {', '.join(DOWNLOADS)} can. "
            + dataset.origin.obtain
        )
    if mirror is not None:
        _check_mirror(mirror)
    folder, downloads = data / dataset.name, DOWNLOADS[dataset.name]
    lacking = (
        downloads if force and folder.is_dir() else _lacking(folder, downloads, dataset().wants)
    )
    if lacking:
        with writing(folder), _staging(folder) as staging:
            for download in lacking:
                _obtain(
                    download, f"{(mirror or download.base).rstrip('/')}/{download.name}", staging
                )
            _publish(staging, folder, [download.result for download in lacking], force)
    kept = [each.result for each in downloads if each not in lacking]
    return Fetched(folder, [each.result for each in lacking], kept)


def _demo(folder: Path, force: bool) -> Fetched:
    """The synthetic corpus that ships with featmill, as files."""
    with writing(folder), _staging(folder) as staging:
        _unpack(Path(DEMO), staging)
        names = sorted(os.listdir(staging))
        lacking = [name for name in names if force or not os.path.lexists(folder / name)]
        _publish(staging, folder, lacking, force)
    return Fetched(folder, lacking, [name for name in names if name not in lacking])


def _check_mirror(mirror: str) -> None:
    with suppress(ValueError):
        if (parts := urlsplit(mirror)).scheme in ("http", "https") and parts.hostname:
            return
    raise UsageError(f"--mirror takes an http:// or https:// address; got {mirror!r}.")


def _lacking(
    folder: Path, downloads: list[Download], wants: Callable[[str], object]
) -> list[Download]:
    """What is still to be downloaded. Raises if the user's own files stand in the way."""
    if not os.path.lexists(folder):
        return downloads
    way_on = "Move it away and fetch again, or set FEATMILL_DATA to another folder."
    if not folder.is_dir():
        raise FeatmillError(f"{folder} is not a folder. {way_on}")
    present = Folder(str(folder), wants).paths
    lacking = [each for each in downloads if not os.path.lexists(folder / each.result)]
    for download in downloads:
        if download not in lacking and not _is_intact(download, folder, present):
            raise FeatmillError(
                f"{folder / download.result} is not what fetch would put there, and is left as "
                f"it is. {way_on} --force replaces it."
            )
    ours = {download.result for download in downloads}
    if lacking and (others := [path for path in present if path.partition("/")[0] not in ours]):
        raise FeatmillError(
            f"{folder} already holds data ({listed(others, 3)}), and a build could not choose "
            f"between that and the download. {way_on}"
        )
    return lacking


def _is_intact(download: Download, folder: Path, present: list[str]) -> bool:
    path = folder / download.result
    if download.unpacks_to:
        return any(each.startswith(f"{download.result}/") and _is_wav(each) for each in present)
    if not path.is_file():
        return False
    if download.hash:
        import pooch

        algorithm, _, known = download.hash.partition(":")
        return pooch.file_hash(str(path), algorithm) == known
    try:
        if download.check:
            download.check(path)
    except BadFile:
        return False
    return True


@contextmanager
def _staging(folder: Path) -> Iterator[Path]:
    """A hidden folder on the same disk. If nothing comes of it, no trace of it stays."""
    # An empty `folder` would hide the dataset's other usual places from builds.
    staging = partial_beside(folder / "any" if folder.is_dir() else folder)
    made = [parent for parent in staging.parents if not parent.exists()]
    _remove_abandoned(staging.parent)
    try:
        staging.mkdir(parents=True)
        yield staging
    finally:
        shutil.rmtree(staging, ignore_errors=True)
        for parent in made:
            with suppress(OSError):
                parent.rmdir()


def _remove_abandoned(parent: Path) -> None:
    """What a killed fetch left. A running one has written something within the hour."""
    for staging in parent.glob(f".*{PARTIAL}"):
        with suppress(OSError):
            newest = max(path.lstat().st_mtime for path in [staging, *staging.iterdir()])
            if time.time() - newest > _ABANDONED_SECONDS:
                shutil.rmtree(staging)


def _obtain(download: Download, address: str, staging: Path) -> None:
    say(f"Downloading {address}")
    path = staging / download.name
    try:
        _retrieve(address, download.hash, path)
        path.chmod(staging.stat().st_mode & 0o666)  # pooch's file is readable by its owner only
        if download.check:
            download.check(path)
        if download.unpacks_to:
            _unpack(path, staging / download.unpacks_to)
            path.unlink()
    except BadFile as error:
        raise FeatmillError(
            f"Cannot fetch {address}: {error}. Nothing was kept. "
            "Try again, or name another server with --mirror."
        ) from None


def _retrieve(address: str, known_hash: str | None, path: Path) -> None:
    import pooch
    from requests import exceptions

    downloader = pooch.HTTPDownloader(
        progressbar=sys.stderr.isatty(),
        chunk_size=1 << 16,
        timeout=_SILENCE_SECONDS,
        headers={"Accept-Encoding": "identity"},  # else a .gz may arrive expanded
    )
    logger = pooch.get_logger()
    level = logger.level
    logger.setLevel(logging.WARNING)  # its advice is for the authors of packages
    try:
        pooch.retrieve(address, known_hash, path.name, path.parent, downloader=downloader)
    except exceptions.HTTPError as error:
        answer = error.response
        assert answer is not None
        raise BadFile(f"the server answered {answer.status_code} {answer.reason}") from None
    except exceptions.ChunkedEncodingError:
        raise BadFile("the connection was cut") from None
    except exceptions.SSLError:
        raise BadFile("the secure connection failed") from None
    except (exceptions.ConnectionError, exceptions.Timeout):
        raise BadFile("the server cannot be reached, or stopped answering") from None
    except exceptions.RequestException as error:
        raise BadFile(str(error).rstrip(".")) from None
    except ValueError:
        raise BadFile(f"the file does not have the known hash, {known_hash}") from None
    finally:
        logger.setLevel(level)


def _unpack(path: Path, folder: Path) -> None:
    try:
        with zipfile.ZipFile(path) as archive:
            members = [member for member in archive.infolist() if not member.is_dir()]
            places = [_place(member, folder) for member in members]
            if not any(_is_wav(place.name) for place in places):
                raise BadFile("the zip holds no recordings")
            sizes = [member.file_size for member in members]
            if sum(sizes) > _UNPACKED_BYTES or max(sizes) > limits.FILE_BYTES:
                raise BadFile(f"the zip would expand to {sized(sum(sizes))}, which is too large")
            with progress(len(members), " files") as advance:
                for member, place in zip(members, places, strict=True):
                    place.parent.mkdir(parents=True, exist_ok=True)
                    # Always as a plain file, so that no link can lead out of the folder.
                    with archive.open(member) as source, open(place, "wb") as target:
                        shutil.copyfileobj(source, target)
                    advance(1)
    except (BadFile, OSError):
        raise
    except Exception as error:  # each compression method has errors of its own
        raise BadFile(f"the answer is not a zip, or a damaged one ({error})") from None


def _place(member: zipfile.ZipInfo, folder: Path) -> Path:
    name = PurePosixPath(member.filename.replace("\\", "/"))
    if name.is_absolute() or ".." in name.parts or (os.name == "nt" and ":" in str(name)):
        raise BadFile(f"the zip names a place outside its folder, {member.filename}")
    return folder.joinpath(*(name.parts[1:] if name.parts[0] == folder.name else name.parts))


def _is_wav(name: str) -> bool:
    return name.lower().endswith(".wav")


def _publish(staging: Path, folder: Path, names: list[str], force: bool) -> None:
    for name in names if force else ():
        with suppress(FileNotFoundError):  # it goes when the staging folder does
            move(folder / name, staging / f"old-{name}")
    if not os.path.lexists(folder):
        with suppress(OSError):  # another fetch was quicker
            move(staging, folder)
            return
    for name in names:
        if not os.path.lexists(folder / name):
            move(staging / name, folder / name)
