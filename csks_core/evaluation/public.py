"""The public sets, and where their publishers keep them. Nothing is downloaded unless a user asks for it."""

import shutil
import tarfile
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO
from urllib.parse import urlsplit

import httpx2

from csks_core.errors import ServiceError
from csks_core.evaluation.formats import MMLU_PARTS

MAX_DOWNLOAD_MB = 1000

_PAPER = "https://raw.githubusercontent.com/OliveJuiceLin/CSKS"
_PAPER_POPQA = f"{_PAPER}/c19419185b4771fed263f15d02e5c2c7164e7610/CONSTRUCT_DATA/POP_QA"
_DYNAMICQA = "https://raw.githubusercontent.com/copenlu/dynamicqa/f8db84099dd53a56199ef9c7dbf4aff571e4179c/Data"


@dataclass(frozen=True)
class PublicSet:
    about: str
    urls: tuple[str, ...]
    members: tuple[str, ...] = ()  # where the URL is an archive, the names of the files to take from it


PUBLIC_SETS = {
    "popqa-scored": PublicSet(
        "Ranked conflicts from PopQA, by the paper's authors", (f"{_PAPER_POPQA}/5-popqa-scored.json",)
    ),
    "musique-scored": PublicSet(
        "Ranked conflicts from MuSiQue, by the paper's authors",
        (f"{_PAPER}/50b48452df21fd7a57b56a2656beac2fbd24755e/CONSTRUCT_DATA/MUSIQUE/6-musique-scored.json",),
    ),
    "dynamicqa": PublicSet(
        "Static, temporal and disputable facts, by Marjanović et al.",
        tuple(f"{_DYNAMICQA}/{part}_final.csv" for part in ("Static", "Temporal", "Disputable")),
    ),
    "mmlu": PublicSet(
        "The paper's eight test tasks of MMLU, by Hendrycks et al. (MIT)",
        ("https://huggingface.co/datasets/cais/mmlu/resolve/main/data.tar",),
        tuple(f"{task}_test.csv" for task in MMLU_PARTS),
    ),
    "2wiki": PublicSet(
        "The development set of 2WikiMultiHopQA, by Ho et al. (Apache-2.0)",
        ("https://www.dropbox.com/s/ms2m13252h6xubs/data_ids_april7.zip?dl=1",),
        ("dev.json",),
    ),
    "popqa": PublicSet(
        "PopQA's questions, by Mallen et al., to build conflicts from",
        ("https://huggingface.co/datasets/akariasai/PopQA/resolve/main/test.tsv",),
    ),
}


def download(public: PublicSet, folder: Path) -> Iterator[float]:
    """Put the set's files into the folder, yielding the share that has come."""
    for number, url in enumerate(public.urls):
        path = folder / Path(urlsplit(url).path).name
        try:
            with httpx2.stream("GET", url, follow_redirects=True, timeout=30) as response, path.open("wb") as file:
                size = int(response.raise_for_status().headers.get("content-length", 0))
                for chunk in response.iter_bytes(2**18):
                    file.write(chunk)
                    if file.tell() > MAX_DOWNLOAD_MB * 1e6:
                        raise ValueError(f"it is over {MAX_DOWNLOAD_MB} MB")
                    yield (number + (response.num_bytes_downloaded / size if size else 0)) / len(public.urls)
            if public.members:
                _unpack(path, public.members)
        except (httpx2.HTTPError, OSError, ValueError, tarfile.TarError, zipfile.BadZipFile) as error:
            raise ServiceError(
                f"{url} could not be fetched ({str(error).partition(chr(10))[0] or type(error).__name__}). "
                "Try again, or download it yourself and give the file's path."
            ) from error


def _unpack(archive: Path, wanted: tuple[str, ...]) -> None:
    """Only the wanted files, and never under a path that the archive chose."""
    for name, size, content in _members(archive):
        if name in wanted and size <= MAX_DOWNLOAD_MB * 1e6:
            with (archive.parent / name).open("wb") as file:
                shutil.copyfileobj(content, file)
    archive.unlink()
    if missing := [name for name in wanted if not (archive.parent / name).exists()]:
        raise ValueError(f"it no longer holds {missing[0]}")


def _members(archive: Path) -> Iterator[tuple[str, int, IO[bytes]]]:
    if archive.suffix == ".zip":
        with zipfile.ZipFile(archive) as zipped:
            for entry in zipped.infolist():
                with zipped.open(entry) as content:
                    yield Path(entry.filename).name, entry.file_size, content
    else:
        with tarfile.open(archive) as tar:
            for member in tar:
                if member.isfile() and (stream := tar.extractfile(member)):
                    yield Path(member.name).name, member.size, stream
