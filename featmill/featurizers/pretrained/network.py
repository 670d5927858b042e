"""A model in torch: loading it safely, and running it as far as one layer."""

import re
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from itertools import groupby, islice
from typing import Any

import numpy as np
import torch
import transformers

from featmill.errors import FeatmillError
from featmill.featurizers.pretrained.finding import Model
from featmill.messages import listed
from featmill.parallel import in_order, spare_jobs

Given = Mapping[str, np.ndarray]  # a model's inputs for one item, each with a first axis of 1

GPU_BATCH = 32
_OUT_OF_MEMORY = re.compile("out of memory|can't allocate memory|ALLOC_FAILED")
_UNUSED = ("pooler", "masked_spec_embed", "mask_token")  # weights that no hidden state depends on


class _Reached(Exception):
    """Carries a layer's input out of the model, so that nothing after it runs."""


class Network:
    """On the CPU, each item runs alone on one thread, so its numbers depend on nothing else."""

    def __init__(self, model: Model, layer: int, device: str) -> None:
        self.model, self.device = model, device
        self.batch = 1 if device == "cpu" else GPU_BATCH
        self._threads, self._on_gpu = torch.get_num_threads(), threading.Lock()
        folder = model.folder()
        with self._loading():
            local = {"local_files_only": True, "trust_remote_code": False}
            self.preparation = self.load_preparation(folder, local)
            whole, report = transformers.AutoModel.from_pretrained(
                folder, use_safetensors=True, dtype=torch.float32, output_loading_info=True, **local
            )
            if lacking := [k for k in report["missing_keys"] if not any(w in k for w in _UNUSED)]:
                raise ValueError(f"its weights lack {listed(sorted(lacking), 2)}")
            self.module = self.part_of(whole).eval()
            if layer < model.layers:
                self._stop_before(layer)
            self.module.to(device)
            self.try_out()

    def load_preparation(self, folder: Any, settings: Mapping[str, Any]) -> Any:
        raise NotImplementedError

    def part_of(self, whole: Any) -> Any:
        """What gives the hidden states."""
        raise NotImplementedError

    def try_out(self) -> None:
        """Raise if it does not behave as its kind should."""

    def states(self, given: dict[str, Any]) -> Any:
        return self.module(**given).last_hidden_state

    def reduced(self, states: Any) -> Any:
        """What is kept of a batch's hidden states."""
        return states

    def run(self, items: Sequence[Given]) -> list[np.ndarray]:
        """Nothing is padded: only items of one shape share a batch."""

        def shapes(place: int) -> list[tuple[int, ...]]:
            return [values.shape for values in items[place].values()]

        found: dict[int, np.ndarray] = {}
        for _, alike in groupby(sorted(range(len(items)), key=shapes), shapes):
            waiting = list(alike)
            while some := waiting[: self.batch]:
                try:
                    found.update(zip(some, self._run([items[n] for n in some]), strict=True))
                    del waiting[: len(some)]
                except RuntimeError as error:
                    self._make_room(error, len(some))
        return [found[place] for place in range(len(items))]

    def in_batches[Made](
        self,
        function: Callable[[Sequence[np.ndarray]], list[Made]],
        items: Iterator[tuple[int, np.ndarray]],
    ) -> Iterator[tuple[int, Made]]:
        """What `function` makes of each item, with its place, while further ones are decoded."""

        def of_batch(batch: list[tuple[int, np.ndarray]]) -> list[tuple[int, Made]]:
            places, arrays = zip(*batch, strict=True)
            return list(zip(places, function(arrays), strict=True))

        batches = iter(lambda: list(islice(items, self.batch)), [])
        return (each for batch in in_order(of_batch, batches, spare_jobs()) for each in batch)

    @contextmanager
    def one_thread(self) -> Iterator[None]:
        """The count is each thread's own, but it is also what new threads begin with."""
        if torch.get_num_threads() == 1:
            yield
            return
        torch.set_num_threads(1)
        try:
            yield
        finally:
            torch.set_num_threads(self._threads)

    def _run(self, items: Sequence[Given]) -> np.ndarray:
        with ExitStack() as stack:
            if self.device != "cpu":  # one batch at a time, and without cuDNN's shorter floats
                stack.enter_context(self._on_gpu)
                stack.enter_context(torch.backends.cudnn.flags(enabled=True, allow_tf32=False))
            stack.enter_context(self.one_thread())
            stack.enter_context(torch.inference_mode())
            given = {
                name: torch.from_numpy(np.concatenate([item[name] for item in items])).to(
                    self.device
                )
                for name in items[0]
            }
            try:
                states = self.states(given)
            except _Reached as reached:
                (states,) = reached.args
            return self.reduced(states).float().cpu().numpy()

    def _make_room(self, error: RuntimeError, size: int) -> None:
        if not _OUT_OF_MEMORY.search(str(error)):
            raise error
        if size == 1:
            other = "fewer --jobs" if self.device == "cpu" else "--device cpu"
            raise FeatmillError(
                f"--embed {self.model.name}: not even one item fits in the memory of "
                f"{self.device}. What was finished is cached; use a smaller model, or {other}."
            ) from None
        self.batch = size // 2

    def _stop_before(self, layer: int) -> None:
        """`hidden_states[layer]` is that block's input."""
        lists = [
            (name, each)
            for name, each in self.module.named_modules()
            if isinstance(each, torch.nn.ModuleList) and len(each) == self.model.layers
        ]
        blocks = [each for name, each in lists if name.endswith(("layer", "layers", "stages"))]
        if not (blocks := [b for b in blocks if not type(b[0]).__name__.endswith("ConvLayer")]):
            raise ValueError("only its last layer is to be had")

        def stop(block: Any, given: Sequence[Any], named: Mapping[str, Any]) -> None:
            raise _Reached(given[0] if given else named["hidden_states"])

        blocks[0][layer].register_forward_pre_hook(stop, with_kwargs=True)
        for block in blocks[0][layer:]:
            for weights in block.parameters():
                weights.data = torch.empty(0)

    @contextmanager
    def _loading(self) -> Iterator[None]:
        """Without transformers' reports and bars, and with one line for whatever it raises."""
        logging = transformers.utils.logging
        level, has_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
        logging.set_verbosity_error()
        logging.disable_progress_bar()
        try:
            with warnings.catch_warnings(action="ignore"), torch.random.fork_rng(devices=[]):
                yield
        except (FeatmillError, MemoryError):
            raise
        except Exception as error:
            why = " ".join(str(error).split()).partition(". ")[0][:160] or type(error).__name__
            if "trust_remote_code" in str(error) or "custom code" in str(error):
                why = "it needs its own code, which is never run"
            fault = (
                f"its architecture, {self.model.architecture}, cannot be used: {why.rstrip('.')}"
            )
            if type(error).__name__ == "SafetensorError":
                fault = f"its weights are cut short or damaged ({why}). Fetch them again"
            elif _OUT_OF_MEMORY.search(str(error)):
                fault = f"it is too large for {self.device}. Use a smaller model, or --device cpu"
            raise FeatmillError(f"--embed {self.model.name}: {fault}.") from None
        finally:
            logging.set_verbosity(level)
            if has_bars:
                logging.enable_progress_bar()
