"""A home's proxy pairs: list, import, export and delete them."""

import json
import logging
import secrets
import shutil
import tempfile
import zipfile
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain, count
from pathlib import Path
from typing import IO, TypeAlias, cast

from safetensors import SafetensorError, safe_open

from csks_core.errors import CsksError, InvalidInputError, NameTakenError, NotFoundError, UnsupportedModelError
from csks_core.settings import SHIPPED_PAIRS
from csks_core.steering.pairs import CONFIG, MANIFEST, PAIR_FILES, SIDES, WEIGHTS, Pair
from csks_core.training.plans import TrainingPlan
from csks_core.workspace.corpus.files import folder_stamp, is_hidden
from csks_core.workspace.exports import exporting, exporting_folder
from csks_core.workspace.home import Home
from csks_core.workspace.names import pair_name
from csks_core.workspace.scheduling.board import Job, Jobs

MAX_BYTES = {".json": 1_000_000, ".safetensors": 2_000_000_000}

Place: TypeAlias = Path | zipfile.Path

log = logging.getLogger(__name__)


class Pairs:
    def __init__(self, home: Home, jobs: Jobs) -> None:
        self._jobs, self.folder = jobs, home.settings.pairs_folder

    def all(self) -> list[Pair]:
        found = list(map(Pair.open, SHIPPED_PAIRS))
        for folder in sorted(path for path in self.folder.glob("*/") if not is_hidden(path.name)):
            try:
                found.append(replace(Pair.open(folder), name=folder.name))
            except CsksError as error:
                log.warning("%s", error)
        return found

    def stamp(self) -> object:
        return folder_stamp(self.folder, f"*/{MANIFEST}")

    def get(self, name: str) -> Pair:
        pairs = self.all()
        if found := next((pair for pair in pairs if pair.name.casefold() == name.strip().casefold()), None):
            return found
        raise NotFoundError(f"There is no pair named '{name}'. Choose from: {', '.join(p.name for p in pairs)}.")

    def free_name(self, name: str) -> str:
        """One that no pair has, and that no training will give to its own."""
        if job := self._training(name := self._unused(name)):
            raise NameTakenError(f"Job {job.id} is already training a pair named '{name}'. Choose another name.")
        return name

    def keep(self, draft: Pair) -> Pair:
        """Move a whole pair from elsewhere in the home into the list."""
        name = self._unused(draft.name)
        replace(draft, name=name).save_manifest()
        self.folder.mkdir(exist_ok=True)
        return Pair.open(draft.folder.rename(self.folder / name))

    def trained(self, draft: Pair, run: str) -> Pair | None:
        """The pair that this run made, once it is in the list. If its name has been taken, it gets a number."""
        if draft.folder.exists():
            taken = {path.name.casefold() for path in self.folder.glob("*")}
            names = chain([draft.name], (f"{draft.name} {number}" for number in count(2)))
            return self.keep(replace(draft, name=next(name for name in names if name.casefold() not in taken)))
        return self.made_by(run, draft.name)

    def made_by(self, run: str, name: str) -> Pair | None:
        """A pair that does not say which run made it is known by its name."""
        fitting = (pair for pair in self.all() if pair.training.get("run", pair.name) in (run, name))
        return next(fitting, None)

    def add(self, sources: Sequence[Path], name: str = "", base: str = "") -> Pair:
        """From P's and N's peft folders, or from one folder or zip file that has them as positive/ and negative/."""
        self.folder.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".", dir=self.folder) as scratch, ExitStack() as opened:
            draft = Path(scratch, "pair")
            try:
                adapters = _find_adapters([_open(source, opened) for source in sources])
                for side, adapter in zip(SIDES, adapters, strict=True):
                    _copy(adapter / CONFIG, draft / side / CONFIG)
                    _copy(adapter / WEIGHTS, draft / side / WEIGHTS)
                if len(sources) == 1 and (manifest := cast(Place, adapters[0].parent) / MANIFEST).is_file():
                    _copy(manifest, draft / MANIFEST)
            except (OSError, zipfile.BadZipFile, RuntimeError, EOFError) as error:
                raise InvalidInputError(
                    f"The pair cannot be read ({error}). Check the path, or zip it again."
                ) from error
            bases = {_base_of(draft / side) for side in SIDES}
            if (draft / MANIFEST).exists():
                pair = Pair.open(draft)
            elif base or (len(bases) == 1 and all(bases)):
                pair = Pair(sources[0].resolve().stem if len(sources) == 1 else "", bases.pop(), draft)
            else:
                raise InvalidInputError("The two adapters do not name one base model. Give the base.")
            return self.keep(replace(pair, name=self.free_name(name or pair.name), base=base.strip() or pair.base))

    def export(self, name: str, destination: Path) -> None:
        """To a new folder, or a file whose name ends in .zip."""
        pair = self.get(name)
        if destination.suffix.lower() == ".zip":
            with exporting(destination, overwrite=False) as file:
                write_zip(pair, file)
            return
        with exporting_folder(destination) as folder:
            for own in PAIR_FILES:
                _copy(pair.folder / own, folder / own)

    def remove(self, name: str, in_use: Sequence[str]) -> None:
        pair = self.get(name)
        if pair.shipped:
            raise InvalidInputError(f"The pair '{pair.name}' ships with CSKS, and cannot be deleted.")
        if job := self._training(pair.name):
            raise InvalidInputError(
                f"Job {job.id} is still training or scoring '{pair.name}'. Wait for it, or cancel it."
            )
        if any(one.casefold() in (pair.name.casefold(), str(pair.folder).casefold()) for one in in_use):
            raise InvalidInputError(f"The pair '{pair.name}' is in use. Switch to another, and let its jobs end.")
        shutil.rmtree(pair.folder.rename(self.folder / f".{secrets.token_hex(8)}"))

    def _unused(self, name: str) -> str:
        name = pair_name(name)
        if name.casefold() in {*SHIPPED_PAIRS, *(path.name.casefold() for path in self.folder.glob("*"))}:
            raise NameTakenError(f"There is already a pair named '{name}'. Choose another name, or delete that one.")
        return name

    def _training(self, name: str) -> Job | None:
        """The job that is making a pair of this name."""
        active = (job for job in self._jobs.find("training") if job.active)
        return next((j for j in active if self._jobs.spec(j.id, TrainingPlan).name.casefold() == name.casefold()), None)


def write_zip(pair: Pair, file: IO[bytes]) -> None:
    with zipfile.ZipFile(file, "w", strict_timestamps=False) as archive:
        for own in PAIR_FILES:
            archive.write(pair.folder / own, own)


def _open(source: Path, opened: ExitStack) -> Place:
    return source if source.is_dir() else zipfile.Path(opened.enter_context(zipfile.ZipFile(source)))


def _find_adapters(places: Sequence[Place]) -> list[Place]:
    if len(places) == 1:  # A zipped folder has them one level down.
        roots = [places[0], *(inner for inner in places[0].iterdir() if inner.is_dir())]
        named = ({inner.name.lower(): inner for inner in root.iterdir()} for root in roots)
        places = next(([own[side] for side in SIDES] for own in named if own.keys() >= set(SIDES)), [])
    if len(places) != 2:
        raise InvalidInputError("A pair is two peft folders. Give P's and N's, or one with positive/ and negative/.")
    for side, place in zip(SIDES, places, strict=True):
        if not (place / WEIGHTS).is_file() and (place / "adapter_model.bin").is_file():
            raise UnsupportedModelError(
                f"The {side} adapter is a pickle, which can run code as it loads. Save it again as safetensors."
            )
        if missing := [name for name in (CONFIG, WEIGHTS) if not (place / name).is_file()]:
            raise InvalidInputError(f"The {side} adapter has no {missing[0]}. Give a folder that peft saved.")
    return list(places)


def _copy(source: Place, destination: Path) -> None:
    size = source.stat().st_size if isinstance(source, Path) else source.root.getinfo(source.at).file_size
    if size > (limit := MAX_BYTES[destination.suffix]):
        raise InvalidInputError(f"{source.name} has over {limit / 1e6:,.0f} MB, which is too much for a pair's file.")
    destination.parent.mkdir(parents=True, exist_ok=True)
    with source.open("rb") as reading, destination.open("wb") as writing:
        shutil.copyfileobj(reading, writing)


def _base_of(adapter: Path) -> str:
    """Once the adapter is known to be a LoRA that can be read."""
    try:
        config = json.loads((adapter / CONFIG).read_bytes())
        with safe_open(adapter / WEIGHTS, "numpy") as tensors:
            if config["peft_type"] == "LORA" and any("lora_" in name for name in list(tensors.keys())):
                return str(config.get("base_model_name_or_path") or "")
        cause = "it is not a LoRA"
    except (ValueError, KeyError, TypeError, RecursionError, SafetensorError) as error:
        cause = f"it is damaged: {error}"
    raise UnsupportedModelError(f"The {adapter.name} adapter cannot be used, as {cause}. Save it again with peft.")
