"""What a file is, by its first bytes: to find data under any name, and to name what is not read."""

import re
import zlib
from contextlib import suppress
from typing import NamedTuple

from featmill.errors import BadFile

HEAD_BYTES = 1024  # enough to tell every kind, also inside a gzip


class Kind(NamedTuple):
    family: str  # the kind of dataset that it belongs in: "audio", "image", "table" or none
    name: str
    way_on: str = ""  # only if featmill does not read it


TEXT = Kind("", "text")
_UNPACK = "unpack it"
_AS_PARQUET = "save it as CSV or Parquet, as pandas can"
_SIGNATURES = {
    rb"version https://git-lfs": Kind("", "a Git LFS pointer", "run `git lfs pull`"),
    rb"(?i:(\xef\xbb\xbf)?\s*(<\?xml[^>]*>\s*)?<(!doctype html|html|head))": Kind(
        "", "a web page", "download the raw file"
    ),
    rb".{257}ustar[\0 ]{1,2}[\x000]": Kind("archive", "a tar archive", _UNPACK),
    rb"PK\x03\x04": Kind("archive", "a zip archive", "unpack it, or end its name in .zip"),
    rb"7z\xbc\xaf": Kind("archive", "a 7-Zip archive", _UNPACK),
    rb"Rar!\x1a": Kind("archive", "a RAR archive", _UNPACK),
    rb"%PDF-": Kind("", "a PDF document", "export what it holds"),
    rb"\x80[\x02-\x05]": Kind("", "a Python pickle", "save what it holds in another format"),
    rb"MThd\0": Kind("audio", "a MIDI score", "render it to WAV"),
    rb"8BPS\0": Kind("image", "a Photoshop file", "export it as PNG"),
    rb".{128}DICM\x02\0": Kind("image", "a DICOM image", "export it as PNG"),
    rb"\s*(<\?xml[^>]*>\s*)?(<![^>]*>\s*)*<svg": Kind(
        "image", "an SVG drawing", "export it as PNG"
    ),
    rb"\xff\x0a|\0\0\0\x0cJXL ": Kind("image", "a JPEG XL picture", "convert it to PNG"),
    rb"IIR[OS]\x08|MMOR\0|IIU\0|FUJIFILMCCD|FOVb.\0|II\x1a\0\0\0HEAPCCDR|\0...ftypcrx ": Kind(
        "image", "a camera's raw file", "export it as JPEG or TIFF"
    ),
    rb"%!PS|\xc5\xd0\xd3\xc6": Kind("image", "a PostScript drawing", "export it as PNG"),
    rb"\xd7\xcd\xc6\x9a|\x01\0\0\0.{36} EMF": Kind("image", "a metafile", "export it as PNG"),
    rb"\xff\xd8\xff\xf7": Kind("image", "a JPEG-LS picture", "convert it to PNG"),
    rb"gimp xcf": Kind("image", "a GIMP file", "export it as PNG"),
    rb"II\xbc\x01": Kind("image", "a JPEG XR picture", "convert it to PNG"),
    rb"SIMPLE  =": Kind("image", "a FITS image", "save its numbers as .npy"),
    rb"v/1\x01|#\?RADIANCE|#\?RGBE": Kind("image", "an HDR picture", "save its numbers as .npy"),
    rb"\0...ftyp(.{4}){0,8}?avi[fs]": Kind("image", "a picture"),
    rb"\0...ftyp(he[iv][cxms]|m[is]f1)": Kind("image", "a HEIC picture", "convert it to JPEG"),
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|BM.{4}\0{4}|II[*+]\0|MM\0[*+]|RIFF....WEBP|P[1-6]\s+[#\d]"
    rb"|\0\0\0\x0cjP  |\xff\x4f\xff\x51|qoif\0|DDS \x7c|icns\0|BLP[12].\0|Pf\s+\d|/\* XPM \*/"
    rb"|\x59\xa6\x6a\x95|\x01\xda[\0\x01][\x01\x02]|\xb1\x68\xde\x3a"  # Sun, SGI, DCX
    rb"|\x0a[\0\x02-\x05]\x01[\x01\x02\x04\x08]"  # PCX
    rb"|\0\0[\x01\x02]\0[\x01-\x20]\0.{14}\0\0"  # ICO, CUR
    rb"|[\x28\x6c\x7c]\0\0\0.{8}\x01\0[\x01\x04\x08\x10\x18\x20]\0"  # DIB
    rb"|.(\0[\x02\x03\x0a\x0b]\0{5}|\x01[\x01\x09]\0\0..[\x10\x18\x20])"  # TGA
    rb".{8}[\x08\x10\x18\x20]": Kind("image", "a picture"),
    rb"(RIF[FX]|RF64|BW64)....(WAVE|AVI )|riff\x2e\x91"
    rb"|FORM....(AIF[FC]|8SVX|16SV)|\.snd\0|dns\..{2}\0"
    rb"|caff\0|fLaC[\0\x80]|OggS\0|ID3[\x02-\x04]|\xff[\xe2-\xe7\xf0-\xfd]|NIST_1A\n|\0...ftyp"
    rb"|\x1a\x45\xdf\xa3|#!AMR|wvpk...\0"
    rb"|\x30\x26\xb2\x75|Creative Voice File\x1a|\x64\xa3[\x01-\x04]\0"
    rb"|PVF1\n|MATLAB 5.{20,30}libsndfile": Kind("audio", "a recording"),
    rb"PAR1\x15": Kind("table", "a Parquet table"),
    rb"ARROW1\0|FEA1\0": Kind("table", "a Feather table", _AS_PARQUET),
    rb"SQLite format 3\0": Kind("table", "an SQLite database", _AS_PARQUET),
    rb"\x89HDF\r\n": Kind("table", "an HDF5 file", _AS_PARQUET),
    rb"\$FL[23]@\(#\)|<stata_dta>|\0{12}\xc2\xea\x81\x60": Kind(
        "table", "a file of SPSS, Stata or SAS", _AS_PARQUET
    ),
    rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"[^"\n]*"\s*:': Kind("table", "JSON", _AS_PARQUET),
    rb"\x93NUMPY": Kind("image", "a NumPy array"),
    rb"MATLAB [57]\.": Kind("image", "a MATLAB file"),
}
# Compiled at its first use, which an unchanged build never comes to.
_PATTERN = b"|".join(b"(?P<k%d>%s)" % pair for pair in enumerate(_SIGNATURES))
_KINDS = {f"k{number}": kind for number, kind in enumerate(_SIGNATURES.values())}
_BINARY = re.compile(rb"[\0-\x08\x0e-\x19\x1c-\x1f]")
_NOUNS = {"audio": "a recording", "image": "a picture", "table": "a table"}


def kind_of(head: bytes) -> Kind | None:
    """None for binary data of no kind that is known here."""
    head = bytes(head[:HEAD_BYTES])
    if found := re.match(_PATTERN, head, re.DOTALL):
        return _KINDS[str(found.lastgroup)]
    if head.startswith(b"\x1f\x8b"):
        with suppress(zlib.error):
            inside = kind_of(zlib.decompressobj(31).decompress(head, HEAD_BYTES) or head[1:])
            return inside if inside and inside.family == "archive" else None
    is_utf16 = head.startswith((b"\xff\xfe", b"\xfe\xff"))
    return TEXT if is_utf16 or not _BINARY.search(head) else None


def check_kind(head: bytes, family: str) -> None:
    """Refuse a file that is plainly of another family, or of a kind that is not read."""
    kind = kind_of(head)
    if not head or (kind and kind is not TEXT and (kind.way_on or kind.family != family)):
        raise refusal(head, family)


def refusal(head: bytes, family: str) -> BadFile:
    """For a file that could not be read as one of this family: what it is instead."""
    kind, noun = kind_of(head), _NOUNS[family]
    if kind is None:
        way_on = (
            "; samples without a header need one, which sox can add" if family == "audio" else ""
        )
        return BadFile(f"not {noun} in any format that featmill reads{way_on}")
    if not head:
        return BadFile("empty file")
    if kind.family == family:
        return BadFile(
            f"{kind.name}, which is not read; {kind.way_on}" if kind.way_on else "damaged"
        )
    is_stand_in = kind.way_on and kind.family in ("", "archive")
    return BadFile(f"not {noun} but {kind.name}" + (f"; {kind.way_on}" if is_stand_in else ""))


def archive_named(name: str) -> str | None:
    """What an archive other than a zip is called. Only its name tells a compressed tar."""
    if re.search(r"\.(tar(\.\w{1,4})?|tgz|tbz2?|txz)$", name := name.lower()):
        return "a tar archive"
    return {".7z": "a 7-Zip archive", ".rar": "a RAR archive"}.get(name[name.rfind(".") :])
